"""Checks of a Policy. It is rolled out once, and then asked the same requests in other orders.

A second rollout would not do: the world turns the rounding of one reply into other requests.
"""

import copy
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rollyard.platform.checks.findings import Findings
from rollyard.platform.checks.rollouts import TOGETHER, Bench
from rollyard.platform.core.episode import FAULTS, Episode
from rollyard.platform.core.errors import RollyardError, described
from rollyard.platform.core.policy import Rejection, Request
from rollyard.platform.policies.reply import Reply
from rollyard.platform.policies.user_class import Instance

_ROUNDING = 1e-4
# Of the range of its plans' numbers. A network in half precision rounds otherwise in a batch.
_BATCH_ROUNDING = 0.02


@dataclass(frozen=True)
class _Exchange:
    request: Request
    reply: Reply


def check_policy(make: Callable[[], Instance], bench: Bench, findings: Findings) -> None:
    first, episodes = _Recorded(make()), list[Episode]()

    def replies() -> Iterator[str]:
        episodes.extend(bench.short.run(first))
        for each in episodes:
            if each.info.outcome in FAULTS:
                yield f"a reply was malformed: {each.conduct.detail}."

    def accepted() -> Iterator[str]:
        rounds = (each for episode in episodes for each in episode.info.rounds)
        # No policy can foresee that its instruction will change before its plan begins.
        for reason in {each.rejection for each in rounds} - {None, Rejection.VERSION}:
            yield (
                f"Sys0 rejected a plan for its {reason}. Begin near `observation.commanded.tcp`, "
                "and keep to the limits under `sys0`."
            )

    def forgets() -> Iterator[str]:
        if not _repeats(make(), rollouts[::-1]):
            yield (
                "a reply changed with the rollouts before it. Clear any memory, and seed any "
                "chance, in `reset()` or when `request.history` is empty."
            )

    def independent() -> Iterator[str]:
        if not _repeats(make(), rollouts, TOGETHER, _ROUNDING + _BATCH_ROUNDING * _range(rollouts)):
            yield (
                "a reply changed with the others in its batch. Answer in the order of the "
                "requests, and keep any memory under `request.rollout`."
            )

    if not findings.look("replies fit the robot", replies):
        return
    findings.look("plans are accepted", accepted)
    rollouts = [*first.rollouts.values()]
    if not _repeats(make(), rollouts):
        findings.warnings.append(
            "It gave other replies to the same requests, so its runs will not repeat, and its "
            "memory was not checked. Seed its chance from `request.rollout`, or in `reset()`."
        )
    elif findings.look("rollouts begin afresh", forgets) and first.policy.method != "act":
        findings.look("requests are independent", independent)


class _Recorded:
    def __init__(self, policy: Instance) -> None:
        self.policy, self.rollouts = policy, defaultdict[str, list[_Exchange]](list)

    def respond(self, requests: Sequence[Request]) -> list[Reply]:
        kept = copy.deepcopy(requests)  # the policy or the world may write over their arrays
        replies = _replies(self.policy, requests)
        for request, reply in zip(kept, replies, strict=True):
            self.rollouts[request.rollout].append(_Exchange(request, reply))
        return replies


def _replies(policy: Instance, requests: Sequence[Request]) -> list[Reply]:
    try:
        return policy.replies(requests)
    except RollyardError:
        raise
    except Exception as error:  # the user's code may raise anything
        raise RollyardError(f"It raised {described(error)}. Fix that.") from error


def _repeats(
    policy: Instance, rollouts: list[list[_Exchange]], slots: int = 1, tolerance: float = _ROUNDING
) -> bool:
    """As in the rollout loop, a rollout begins as soon as another has left a slot free."""
    waiting, under_way = deque(rollouts), list[deque[_Exchange]]()
    while waiting or under_way:
        while waiting and len(under_way) < slots:
            under_way.append(deque(waiting.popleft()))
        batch = [each.popleft() for each in under_way]
        replies = _replies(policy, copy.deepcopy([each.request for each in batch]))
        if not all(_alike(x.reply, y, tolerance) for x, y in zip(batch, replies, strict=True)):
            return False
        under_way = [each for each in under_way if each]
    return True


def _alike(one: Reply, other: Reply, tolerance: float) -> bool:
    if not (one.decision and other.decision and one.decision.status == other.decision.status):
        return False
    a, b = _rows(one), _rows(other)
    return a.shape == b.shape and np.allclose(a, b, rtol=0, atol=tolerance)


def _rows(reply: Reply) -> np.ndarray:
    if not (reply.decision and (plan := reply.decision.plan)):
        return np.empty((0, 0))
    return plan.rows if plan.actions is None else plan.actions


def _range(rollouts: list[list[_Exchange]]) -> float:
    """Of the number that varies most."""
    by_width = defaultdict[int, list[np.ndarray]](list)  # it may give both waypoints and actions
    for each in (each for rollout in rollouts for each in rollout):
        for row in _rows(each.reply):
            by_width[len(row)].append(row)
    return max((np.ptp(rows, axis=0).max() for rows in by_width.values()), default=0.0)
