"""What the tracks of one episode in a scene say, in numbers and in words."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.ndimage import binary_closing, binary_opening, binary_propagation

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import Episode
from rollyard.platform.core.stage import Stage, StageKind, errands_of, passed
from rollyard.platform.robots.arm_model import SIDES
from rollyard.platform.rollout.events import is_closing

# For each axis of the base frame, the words for less and for more.
_WAYS = ("short of", "beyond"), ("to the right of", "to the left of"), ("below", "above")
_LEAST = 0.005  # m: less would be said as 0 cm
_UP = 0.015  # m
_IN_TIME = np.pad(np.ones((3, 1, 1)), ((0, 0), (1, 1), (1, 1)))  # neighbours in flags [T, E, N]
_STILL = 0.001  # m in a frame

type Errand = tuple[Stage, ...]


def relation(way: np.ndarray, place: str) -> str:
    """Such as "3 cm to the left of the red cube". A way's lesser parts are left out."""
    axes = [x for x in np.argsort(-np.abs(way)) if abs(way[x]) >= max(abs(way).max() / 3, _LEAST)]
    parts = [f"{max(100 * abs(way[x]), 1):.0f} cm {_WAYS[x][int(way[x] > 0)]}" for x in axes]
    *others, last = parts or ["at"]
    return f"{', '.join(others)} and {last} {place}" if others else f"{last} {place}"


def lasting(flags: np.ndarray, frames: int = 4) -> np.ndarray:
    """Flags `[T, ...]` without their flickers: short gaps are filled, and short spells dropped."""
    others = flags.ndim - 1
    padded = np.pad(flags, [(frames, frames)] + [(0, 0)] * others, "edge")
    filled = binary_closing(padded, np.ones((3,) + (1,) * others)) | padded
    return binary_opening(filled, np.ones((frames,) + (1,) * others))[frames:-frames]


def rises(flags: np.ndarray) -> list[int]:
    return (np.flatnonzero(flags[1:] & ~flags[:-1]) + 1).tolist()


def last_move(places: np.ndarray) -> int:
    """The frame in which places `[T, ...]` (m) came to rest."""
    strides = np.abs(np.diff(places, axis=0)).reshape(len(places) - 1, places[0].size)
    return int(np.flatnonzero((strides > _STILL).any(axis=1)).max(initial=-1)) + 1


class Reading:
    def __init__(self, episode: Episode, stages: Sequence[Stage]) -> None:
        assert episode.truth
        self.case, self.truth = SceneCase.of(episode.info.case), episode.truth
        self.measured, self.executed = episode.measured, episode.executed
        self.poses, self.last = episode.truth.object_poses, len(episode) - 1
        self.stages, self.errands = list(stages), errands_of(stages)
        mounts = (each.assembly and each.assembly.mount for each in self.case.scene.objects)
        self.movable = [index for index, mount in enumerate(mounts) if mount != "fixed"]

        by_arm = self.truth.held[:, None] if self.truth.held_by is None else self.truth.held_by
        # Fingers that only brush an object have not held it, unless it went up with them.
        is_up = (self.poses[..., 2] > self.poses[0, :, 2] + _UP)[:, None]
        firm = lasting(by_arm) | (by_arm & is_up & lasting(by_arm, 1))
        self.gripped = binary_propagation(firm, _IN_TIME, lasting(by_arm, 1) | self._wedged())
        self.held = lasting(self.gripped.any(axis=1), 1)  # [T, N], of `gripped` [T, E, N]
        firmly = replace(self.truth, held=self.held, held_by=self.gripped)
        self.passed = passed(stages, self.case, self.measured, firmly)

    def _wedged(self) -> np.ndarray:
        """`[T, E, 1]`: shutting fingers that stay apart still hold what slides between them."""
        widths = self.measured.gripper
        is_steady = np.abs(np.diff(widths, axis=0, prepend=widths[:1])) < _STILL
        return (is_steady & (widths > self.executed.gripper + _LEAST))[..., None]

    def flags(self, errand: Errand) -> np.ndarray:
        """Those of its own stages `[T, S]`."""
        first = self.stages.index(errand[0])
        return self.passed[:, first : first + len(errand)]

    def is_done(self, errand: Errand, frame: int = -1) -> bool:
        return bool(self.flags(errand)[frame, -1])

    def open_stage(self, errand: Errand, frame: int) -> Stage:
        """The first that has not been passed, or else the last."""
        flags = self.flags(errand)[frame]
        return errand[-1 if flags.all() else int(flags.argmin())]

    def level(self, errand: Errand, frame: int) -> int:
        """How many stages have been passed. Merely to reach an object makes up for nothing."""
        counted = [each.kind != StageKind.REACH for each in errand]
        return int(self.flags(errand)[min(frame, self.last), counted].sum())

    def off_grip(self, stage: Stage, arm: int) -> np.ndarray:
        return stage.off_grip(self.case, self.measured.tcp[:, arm], self.poses)

    def shift(self, index: int) -> np.ndarray:
        """How far an object is from where it began `[T]`."""
        return np.linalg.norm(self.poses[:, index, :3] - self.poses[0, index, :3], axis=1)

    def elsewhere(self, stage: Stage) -> tuple[int, int] | None:
        """Another destination at which a last stage holds in the end, and since which frame."""
        if stage.destination is None:
            return None
        objects = self.case.scene.objects
        meant = objects[stage.destination].assembly
        for index, each in enumerate(objects):
            is_other = index not in (stage.object, stage.destination)
            if is_other and meant and each.assembly and each.assembly.mount == meant.mount:
                there = replace(stage, destination=index).holds(
                    self.case, self.measured, self.truth
                )
                if there[-1]:
                    return index, int(there.argmax())
        return None

    @cached_property
    def closings(self) -> list[tuple[int, int]]:
        """The frame and the arm of each command to close."""
        shut = is_closing(self.case.embodiment.stroke, self.executed.gripper)
        return sorted((frame, arm) for arm, own in enumerate(shut.T) for frame in rises(own))

    def name(self, index: int) -> str:
        return f"the {self.case.scene.objects[index].description}"

    def grip_name(self, index: int) -> str:
        thing = self.case.scene.objects[index]
        if not thing.is_loose:
            return f"the handle of {self.name(index)}"
        has_grips = thing.assembly and thing.assembly.grips
        return f"the end of {self.name(index)}" if has_grips else self.name(index)

    def gripper(self, arm: int) -> str:
        return f"the {SIDES[arm]} gripper" if self.gripped.shape[1] > 1 else "the gripper"

    def whereabouts(self, stage: Stage, frame: int) -> str:
        """Of a stage's object, from where it should go."""
        if (
            stage.destination is None
            or (way := stage.off_destination(self.case, self.poses)) is None
        ):
            return stage.shortfall(self.case, self.poses, frame)
        return relation(way[frame], self.name(stage.destination))
