"""Bias, noise and delay for any policy, and misread poses for the teacher: a ladder of skill."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import Field

from rollyard.platform.core.config import Config
from rollyard.platform.core.geometry.pose import compose, turn_about
from rollyard.platform.core.policy import Decision, Request
from rollyard.platform.core.seeding import random_stream
from rollyard.platform.core.task import Oracle, Truth
from rollyard.platform.policies.reply import Ask, Pending, Reply
from rollyard.platform.storage.user_files import load_config

_SUFFIX = re.compile(r"(\+\w+=[^+/]*)+$")
_LEVER = 0.15  # m from an object's middle, where a misread heading is as far off as its place


class Handicap(Config):
    bias: float = Field(0.0, ge=0, le=0.08)
    """Added to every waypoint, across the table, in one direction for each rollout (m)."""
    noise: float = Field(0.0, ge=0, le=0.05)
    """Standard deviation of a shift across the table, drawn afresh for each plan (m)."""
    delay: float = Field(0.0, ge=0, le=10)
    """Added to the time before each plan starts, unknown to the policy (s)."""
    misread: float = Field(0.0, ge=0, le=0.05, exclude_if=lambda misread: not misread)
    """Standard deviation of where the teacher takes each object to be, for a whole rollout (m)."""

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


@dataclass(frozen=True)
class MisreadingTeacher:
    """It errs as a policy with cameras does: each hand and each destination has its own error.

    So its commands do not give away where things are, and a world model must look.
    """

    teach: Callable[[Request, Truth], Decision]
    oracle: Oracle
    misread: float

    def decide(self, requests: Sequence[Request]) -> list[Decision]:
        return [self.teach(each, self._believed(each.rollout)) for each in requests]

    def _believed(self, rollout: str) -> Truth:
        truth = self.oracle.truth(rollout)
        if not self.misread:
            return truth
        poses = truth.object_poses
        errors = random_stream("misread", rollout).normal(0, self.misread, (len(poses), 3))
        turns = [[0, 0, 0, *turn_about((0, 0, 1), each / _LEVER)] for each in errors[:, 2]]
        believed = compose(turns, poses)
        believed[:, :3] = poses[:, :3] + errors * (1, 1, 0)
        return replace(truth, object_poses=believed)
