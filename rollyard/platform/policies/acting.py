"""A user's class with `act(observation)`, which is written against an environment's own spaces."""

import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.policy import WAYPOINT_SIZE, Decision, Plan, Request, Status
from rollyard.platform.policies.reply import Reply, reply_of

_PROBE = """
import importlib, os, sys
sys.path[:0] = sys.argv[2:]
module, _, name = sys.argv[1].partition(":")
found = getattr(importlib.import_module(module), name)
os._exit(7 if hasattr(found, "act") and not hasattr(found, "decide") else 0)
"""


def is_acting(policy: object) -> bool:
    return hasattr(policy, "act") and not hasattr(policy, "decide")


def class_acts(name: str, folder: Path) -> bool:
    """Its module is imported in another process. If that fails, making the class will say why."""
    command = [sys.executable, "-P", "-c", _PROBE, name, str(folder), *filter(None, sys.path)]
    return (
        subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, check=False
        ).returncode
        == 7
    )


class Acting:
    """An instance serves one rollout at a time."""

    def __init__(self, policy: Any) -> None:
        self._policy, self._rollout = policy, ""

    def respond(self, requests: Sequence[Request]) -> list[Reply]:
        return [self._reply(each) for each in requests]

    def _reply(self, request: Request) -> Reply:
        if not request.history:
            self._rollout = request.rollout
            if hasattr(self._policy, "reset"):
                self._policy.reset()
        elif request.rollout != self._rollout:
            raise RuntimeError("a class with `act` serves one rollout at a time")

        began = time.perf_counter()
        returned = self._policy.act(_observation(request))
        seconds = time.perf_counter() - began
        assert request.embodiment
        size = request.embodiment.action_size or WAYPOINT_SIZE * request.embodiment.hands
        try:
            plan = Plan.of_actions(_rows(returned, size))
        except (TypeError, ValueError):
            detail = (
                f"act must return an action of {size} numbers, or a chunk [H, {size}], "
                f"not {returned!r:.200}"
            )
            return Reply(fault=Outcome.MALFORMED, detail=detail, seconds=seconds)
        return replace(reply_of(Decision(Status.EXECUTE, plan), seconds), can_complete=False)


def _observation(request: Request) -> Any:
    """A world that has no observation of its own gives its channels and views by name."""
    now, robot = request.observation, request.embodiment
    assert robot
    if now.native is not None:
        return now.native
    return {**robot.named_state(now.state), **now.views, "instruction": request.instruction}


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
