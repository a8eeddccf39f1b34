"""What the rollout loop gets for a request: a decision, or the reason that there is none."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.policy import NOT_FINITE, Decision, Plan, Policy, Request, Status
from rollyard.platform.policies.fingerprint import Fingerprint

RETRIES = "retries"  # in a reply's usage: calls that met an outage
# A first reply may load or compile the model, and is given so many times the time-out.
FIRST_REPLY_PATIENCE = 10


class MisfitError(RollyardError):
    """The policy is for another robot, so none of its rollouts would mean anything."""


@dataclass(frozen=True, slots=True)
class Reply:
    """With neither a decision nor a fault, the policy is not to blame: the rollout starts over."""

    decision: Decision | None = None
    fault: Outcome | None = None
    detail: str = ""
    seconds: float = 0.0  # that the policy took
    delay: float = 0.0  # scripted, s: the plan starts this much later
    batch: int = 1  # requests answered together
    usage: Mapping[str, int] = field(default_factory=dict)
    can_complete: bool = True  # False from a policy that has no way to say `complete`
    fingerprint: Fingerprint | None = None  # of a class or a server, as it was when it replied
    printed: str = ""  # by its process since the last reply, with any traceback


class Responder(Protocol):
    """A policy of any kind, whose failures are replies. It raises only what must stop the run."""

    def respond(self, requests: Sequence[Request]) -> list[Reply]: ...


type Pending = Callable[[], list[Reply]]  # waits for the replies
type Ask = Callable[[Sequence[Request]], Pending]  # sends requests, and need not wait


def is_misshapen(outcome: str | None, detail: str) -> bool:
    """Whether a fault says that the policy is wired up wrongly. NaN is the policy's own doing."""
    return outcome == Outcome.MALFORMED and not detail.endswith(NOT_FINITE)


def reply_of(returned: object, seconds: float, batch: int = 1) -> Reply:
    try:
        return Reply(_own_copy(returned), seconds=seconds, batch=batch)
    except (TypeError, ValueError) as error:
        return Reply(fault=Outcome.MALFORMED, detail=str(error), seconds=seconds, batch=batch)


def _own_copy(returned: object) -> Decision:
    """In plain types and arrays of its own, since a policy may reuse its buffers."""
    if not isinstance(returned, Decision):
        raise TypeError(f"expected a rollyard.Decision, not {returned!r:.200}")
    status, phase = Status(returned.status), str(returned.phase) if returned.phase else None
    if status is not Status.EXECUTE:
        return Decision(status, None, phase)

    if not isinstance(given := returned.plan, Plan):
        raise TypeError(f"`execute` needs a rollyard.Plan, not {given!r:.200}")
    plan = Plan(*(np.array(each, float) for each in (given.times, given.tcp, given.gripper)))
    if given.actions is not None:
        plan = Plan.of_actions(given.actions)
    if flaw := plan.flaw():
        raise ValueError(flaw)
    return Decision(status, plan, phase)


class Trusted:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def respond(self, requests: Sequence[Request]) -> list[Reply]:
        began = time.perf_counter()
        decisions = self._policy.decide(requests)
        seconds = time.perf_counter() - began
        return [reply_of(each, seconds, len(requests)) for each in decisions]


def ask_of(responder: Responder) -> Ask:
    """For one that answers in this process."""

    def ask(requests: Sequence[Request]) -> Pending:
        replies = responder.respond(requests)
        return lambda: replies

    return ask
