"""Bias, noise and delay for any policy, to make a ladder of skill."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import Field

from rollyard.platform.core.config import Config
from rollyard.platform.core.policy import Request
from rollyard.platform.core.seeding import random_stream
from rollyard.platform.policies.reply import Ask, Pending, Reply
from rollyard.platform.storage.user_files import load_config

_SUFFIX = re.compile(r"(\+\w+=[^+/]*)+$")


class Handicap(Config):
    bias: float = Field(0.0, ge=0, le=0.08)
    """Added to every waypoint, across the table, in one direction for each rollout (m)."""
    noise: float = Field(0.0, ge=0, le=0.05)
    """Standard deviation of a shift across the table, drawn afresh for each plan (m)."""
    delay: float = Field(0.0, ge=0, le=10)
    """Added to the time before each plan starts, unknown to the policy (s)."""

    @classmethod
    def split(cls, name: str) -> tuple[str, Self]:
        """`teacher+bias=0.02+delay=0.1` is the policy `teacher` with a handicap."""
        found = _SUFFIX.search(name)
        if not found:
            return name, cls()
        values = dict(each.split("=", 1) for each in found[0].split("+")[1:])
        return name[: found.start()], load_config(cls, overrides=values)

    def wrap(self, ask: Ask, privileged: bool) -> Ask:
        """A privileged policy would see the true error and undo it, so it sees none."""
        if self == Handicap():
            return ask

        def handicapped(requests: Sequence[Request]) -> Pending:
            pending = ask([self._unaware(each) for each in requests] if privileged else requests)
            return lambda: list(map(self._spoil, requests, pending()))

        return handicapped

    def _bias_of(self, request: Request) -> np.ndarray:
        heading = random_stream("bias", request.rollout).uniform(0, 2 * np.pi)
        return self.bias * np.array([np.cos(heading), np.sin(heading), 0])

    def _unaware(self, request: Request) -> Request:
        if not self.bias:
            return request
        now, shift = request.observation, np.pad(self._bias_of(request), (0, 4))
        state, commanded = (replace(arm, tcp=arm.tcp - shift) for arm in (now.state, now.commanded))
        return replace(request, observation=replace(now, state=state, commanded=commanded))

    def _spoil(self, request: Request, reply: Reply) -> Reply:
        decision = reply.decision
        if decision and decision.plan and (self.bias or self.noise):
            random = random_stream("noise", request.rollout, request.observation.time)
            shift = self._bias_of(request) + np.append(random.normal(0, self.noise, 2), 0)
            decision = replace(decision, plan=decision.plan.shifted(shift))
        return replace(reply, decision=decision, delay=reply.delay + self.delay)
