"""A task as a sequence of stages, each with a physical test on the stored tracks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from itertools import groupby
from typing import ClassVar

import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import ArmTrack, TruthTrack
from rollyard.platform.core.geometry.pose import axes_of


class StageKind(StrEnum):
    REACH = auto()
    GRASP = auto()
    LIFT = auto()
    MOVE = auto()
    RELEASE = auto()
    PUSH = auto()
    SLIDE = auto()
    ALIGN = auto()
    SEAT = auto()


@dataclass(frozen=True)
class Stage(ABC):
    kind: ClassVar[str]  # families of failure know those of `StageKind`

    object: int  # index into the scene's objects
    destination: int | None = None  # the object that it goes in or on
    arms: tuple[int, ...] = (0,)

    @abstractmethod
    def holds(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> np.ndarray:
        """For each frame `[T]`, whether what this stage brings about is so at that moment."""

    def off_grip(self, case: SceneCase, tcp: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """From where the object is taken to a hand `[T, 7]`, for poses `[T, N, 7]`."""
        thing, pose = case.scene.objects[self.object], poses[:, self.object]
        if not thing.is_loose:
            return tcp[:, :3] - _site(case, poses, self.object)
        way = tcp[:, :3] - pose[:, :3]
        if not (thing.assembly and thing.assembly.grips):
            return way
        ways = way - np.multiply.outer(thing.assembly.grips, axes_of(pose)[..., 0])
        return ways[np.linalg.norm(ways, axis=-1).argmin(axis=0), np.arange(len(way))]

    def off_destination(self, case: SceneCase, poses: np.ndarray) -> np.ndarray | None:
        """Across the table, from the middle of the destination to the object `[T, 3]`."""
        if self.destination is None:
            return None
        return (poses[:, self.object, :3] - _site(case, poses, self.destination)) * (1, 1, 0)

    def shortfall(self, case: SceneCase, poses: np.ndarray, frame: int) -> str:
        """Of a stage with no destination: how far the object has come, in words."""
        rise = poses[frame, self.object, 2] - poses[0, self.object, 2]
        return f"{100 * rise:.0f} cm above where it had stood" if rise > 0.005 else "where it stood"


@dataclass(frozen=True)
class Mishap:
    """Something that went wrong."""

    frame: int
    explanation: str
    object: int | None = None
    final: bool = False  # nothing can make up for it


def _site(case: SceneCase, poses: np.ndarray, index: int) -> np.ndarray:
    assembly, pose = case.scene.objects[index].assembly, poses[:, index]
    return pose[:, :3] + axes_of(pose) @ assembly.site.position if assembly else pose[:, :3]


def errands_of(stages: Sequence[Stage]) -> list[tuple[Stage, ...]]:
    """Each run of stages on one object."""
    return [tuple(own) for _, own in groupby(stages, lambda each: each.object)]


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
