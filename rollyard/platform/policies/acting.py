"""A user's class with `act(observation)`, which is written against an environment's own spaces."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rollyard.platform.core.embodiment import Embodiment
from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.policy import WAYPOINT_SIZE, Decision, Plan, Request, Status
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.guests.programs.act_calls import Caller
from rollyard.platform.policies.guest import Guest
from rollyard.platform.policies.reply import Reply, reply_of


class Wiring:
    """What a class is sent, and what its rows mean."""

    def observation(self, request: Request) -> Any:
        """A world that has no observation of its own gives its channels and views by name."""
        now, robot = request.observation, request.embodiment
        assert robot
        if now.native is not None:
            return now.native
        return {**robot.named_state(now.state), **now.views, "instruction": request.instruction}

    def size(self, robot: Embodiment) -> int:
        return robot.action_size or WAYPOINT_SIZE * robot.hands

    def rows(self, given: np.ndarray, robot: Embodiment) -> np.ndarray:
        return given


class Acting:
    """With `act`, an instance serves one rollout at a time. With `act_batch` it has no memory."""

    def __init__(self, policy: Any, rows: int | None = None, wiring: Wiring | None = None) -> None:
        self._caller = policy if isinstance(policy, Guest) else Caller(policy)
        self._most, self._wiring, self._rollout = rows, wiring or Wiring(), ""

    def respond(self, requests: Sequence[Request]) -> list[Reply]:
        if self._caller.method == "act_batch":
            return self._replies(requests) if requests else []
        return [self._reply(each) for each in requests]

    def _reply(self, request: Request) -> Reply:
        if not request.history:
            self._rollout = request.rollout
            self._caller.reset(int(stable_id(request.rollout), 16) % 2**31)
        elif request.rollout != self._rollout:
            raise RuntimeError("a class with `act` serves one rollout at a time")
        return self._replies([request])[0]

    def _replies(self, requests: Sequence[Request]) -> list[Reply]:
        observations, count = [*map(self._wiring.observation, requests)], len(requests)
        began = time.perf_counter()
        returned = self._caller.act(observations, [each.instruction for each in requests])
        spent = Reply(fault=Outcome.MALFORMED, seconds=time.perf_counter() - began, batch=count)
        if (
            isinstance(returned, Mapping)
            or not hasattr(returned, "__len__")
            or len(returned) != count
        ):
            detail = f"act_batch must return {count} actions or chunks, not {returned!r:.200}"
            return [replace(spent, detail=detail)] * count
        return [self._read(x, y, spent) for x, y in zip(returned, requests, strict=True)]

    def _read(self, returned: Any, request: Request, spent: Reply) -> Reply:
        robot = request.embodiment
        assert robot
        size = self._wiring.size(robot)
        try:
            plan = Plan.of_actions(self._wiring.rows(_rows(returned, size)[: self._most], robot))
        except (TypeError, ValueError):
            detail = (
                f"act must return an action of {size} numbers, or a chunk [H, {size}], "
                f"not {returned!r:.200}"
            )
            return replace(spent, detail=detail)
        reply = reply_of(Decision(Status.EXECUTE, plan), spent.seconds, spent.batch)
        return replace(reply, can_complete=False)


def _rows(action: Any, size: int) -> np.ndarray:
    """`[H, A]`, where the arrays of a dict lie end to end in the order of their keys."""
    if isinstance(action, Mapping):
        arrays = _leaves(action)
        count = max(sum(each.size for each in arrays) // size, 1)
        return _rows(np.concatenate([each.reshape(count, -1) for each in arrays], axis=1), size)
    if isinstance(action, list | tuple) and action and isinstance(action[0], Mapping):
        return np.concatenate([_rows(each, size) for each in action])
    array = np.asarray(action)
    return array.reshape(1 if array.ndim < 2 or array.size == size else len(array), size)


def _leaves(action: Any) -> list[np.ndarray]:
    if not isinstance(action, Mapping):
        return [np.asarray(action)]
    return [leaf for key in sorted(action) for leaf in _leaves(action[key])]
