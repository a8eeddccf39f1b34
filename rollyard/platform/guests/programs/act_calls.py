"""Calls a user's `act`, `act_batch` and `reset`, with the keywords that they ask for."""

from __future__ import annotations

import inspect
from typing import Any


def method_of(policy: Any) -> str:
    """Of a class or an instance. Empty if it is no policy."""
    return next((x for x in ("decide", "act_batch", "act") if hasattr(policy, x)), "")


class Caller:
    def __init__(self, policy: Any) -> None:
        self._policy, self.method = policy, method_of(policy)

    def reset(self, seed: int) -> None:
        if hasattr(self._policy, "reset"):
            _call(self._policy.reset, seed=seed)

    def act(self, observations: list[Any], instructions: list[str]) -> Any:
        """What it returned for each."""
        if self.method == "act_batch":
            return _call(self._policy.act_batch, observations, instructions=instructions)
        return [_call(self._policy.act, observations[0], instruction=instructions[0])]


def _call(method: Any, *arguments: Any, **offered: Any) -> Any:
    wanted = inspect.signature(method).parameters
    return method(*arguments, **{name: each for name, each in offered.items() if name in wanted})
