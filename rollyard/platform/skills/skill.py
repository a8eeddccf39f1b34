"""A skill does one thing to one object. It has no memory, so it can take over from any state."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from rollyard.platform.core.geometry.pose import axes_of
from rollyard.platform.core.policy import Decision, Request
from rollyard.platform.core.stage import Stage
from rollyard.platform.core.task import Truth
from rollyard.platform.rollout.events import is_closing
from rollyard.platform.skills.motion import Aim, Phase, follow, placed

REACH_LOW, REACH_HIGH = (0.3, -0.33), (0.76, 0.33)  # m on the table
_BACK_OFF = 0.06  # m


@dataclass(frozen=True)
class Skill(ABC):
    object: int
    destination: int | None = None
    arms: tuple[int, ...] = (0,)

    @property
    @abstractmethod
    def stages(self) -> tuple[Stage, ...]:
        """The last of them holds when the skill has done its work."""

    @abstractmethod
    def is_done(self, request: Request, truth: Truth) -> bool:
        """Whether a teacher may go on to what comes next."""

    @abstractmethod
    def decide(self, request: Request, truth: Truth) -> Decision: ...

    def is_at_work(self, request: Request, truth: Truth) -> bool:
        """Whether the hand is engaged with its object."""
        return holds(request, truth, self.object)

    def leave(self, request: Request, truth: Truth) -> Decision | None:
        """Once it is done: the way out, if the hand is still at its work."""
        return None

    def finish(self, request: Request, truth: Truth) -> Decision | None:
        """Once all is done and this skill was the last: what comes before saying so."""
        return None


def is_shut(request: Request, truth: Truth) -> bool:
    """Whether the fingers have been told to close."""
    stroke = truth.case.scene.rig.gripper.stroke
    return bool(is_closing(stroke, request.observation.commanded.gripper))


def fingers_stopped(request: Request) -> bool:
    """Whether they are where they were a round ago."""
    width = request.observation.state.gripper
    return bool(request.history) and abs(request.history[-1].state.gripper - width) < 1e-3


def holds(request: Request, truth: Truth, index: int) -> bool:
    return is_shut(request, truth) and bool(truth.held[index])


def in_reach(point: np.ndarray) -> bool:
    return bool(((point[:2] >= REACH_LOW) & (point[:2] <= REACH_HIGH)).all())


def tops_of(truth: Truth) -> np.ndarray:
    """The height of each object's highest point, if it is the right way up."""
    sizes = zip(truth.assets, truth.case.scene.objects, strict=True)
    return truth.object_poses[:, 2] + [asset.top * each.scale for asset, each in sizes]


def radii_of(truth: Truth) -> np.ndarray:
    sizes = zip(truth.assets, truth.case.scene.objects, strict=True)
    return np.array([asset.radius * each.scale for asset, each in sizes])


def back_off(request: Request, truth: Truth, index: int, point: np.ndarray) -> Decision | None:
    """For a hand that is round an object at `point`: open, and leave the way that it points."""
    now, stroke = request.observation, truth.case.scene.rig.gripper.stroke
    pose = now.commanded.tcp
    if np.linalg.norm(pose[:3] - point) > _BACK_OFF - 0.015:
        return None
    if truth.held[index] or is_shut(request, truth):
        return follow(request, lambda at: Aim(Phase.RELEASE, at, stroke))
    away = placed(pose, pose[:3] - _BACK_OFF * axes_of(pose)[:, 2])
    return follow(request, lambda _: Aim(Phase.RETREAT, away, stroke))


def span_of(truth: Truth, index: int) -> tuple[float, float]:
    """The heights of an object's lowest and highest points, however it lies."""
    pose, scale = truth.object_poses[index], truth.case.scene.objects[index].scale
    heights = pose[2] + scale * (truth.assets[index].surface @ axes_of(pose)[2])
    return float(heights.min()), float(heights.max())
