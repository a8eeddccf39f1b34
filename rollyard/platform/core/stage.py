"""A task as a sequence of stages, each with a physical test on the stored tracks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import ArmTrack, TruthTrack


@dataclass(frozen=True)
class Stage(ABC):
    kind: ClassVar[str]  # reach, grasp, lift, move, release, push, slide, align or seat

    object: int  # index into the scene's objects
    destination: int | None = None  # the object that it goes in or on
    arm: int = 0

    @abstractmethod
    def holds(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> np.ndarray:
        """For each frame `[T]`, whether what this stage brings about is so at that moment."""


def is_last(stages: Sequence[Stage]) -> np.ndarray:
    """For each stage `[S]`, whether it ends a run of stages on one object."""
    objects = np.array([each.object for each in stages])
    return np.append(objects[:-1] != objects[1:], True)


def passed(
    stages: Sequence[Stage], case: SceneCase, measured: ArmTrack, truth: TruthTrack
) -> np.ndarray:
    """Flags `[T, S]`. A stage stays passed once it, or a later one on its object, has held.

    An object's last stage is passed only while it holds, so all are passed only when the task
    is done.
    """
    flags = np.stack([each.holds(case, measured, truth) for each in stages], axis=1)
    for index in np.flatnonzero(~is_last(stages))[::-1]:
        flags[:, index] = np.logical_or.accumulate(flags[:, index] | flags[:, index + 1])
    return flags
