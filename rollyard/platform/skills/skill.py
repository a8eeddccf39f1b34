"""A skill does one thing to one object. It has no memory, so it can take over from any state."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from rollyard.platform.core.policy import Decision, Request
from rollyard.platform.core.stage import Stage
from rollyard.platform.core.task import Truth
from rollyard.platform.rollout.events import is_closing

REACH_LOW, REACH_HIGH = (0.3, -0.33), (0.76, 0.33)  # m on the table


@dataclass(frozen=True)
class Skill(ABC):
    object: int
    destination: int | None = None
    arm: int = 0

    @property
    @abstractmethod
    def stages(self) -> tuple[Stage, ...]:
        """The last of them holds when the skill has done its work."""

    @abstractmethod
    def is_done(self, request: Request, truth: Truth) -> bool:
        """Whether a teacher may go on to what comes next."""

    @abstractmethod
    def decide(self, request: Request, truth: Truth) -> Decision: ...

    def leave(self, request: Request, truth: Truth) -> Decision | None:
        """Once it is done: the way out, if the hand is still at its work."""
        return None


def is_shut(request: Request, truth: Truth) -> bool:
    """Whether the fingers have been told to close."""
    stroke = truth.case.scene.rig.gripper.stroke
    return bool(is_closing(stroke, request.observation.commanded.gripper))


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
