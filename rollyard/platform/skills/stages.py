"""The stages that several skills share."""

from dataclasses import dataclass

import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import ArmTrack, TruthTrack
from rollyard.platform.core.stage import Stage, StageKind
from rollyard.platform.skills.sites import margin_in

_REACHED = 0.04, 0.05  # m across the table, and in height
_STILL = 0.04  # m/s


def at_rest(stage: Stage, case: SceneCase, truth: TruthTrack) -> np.ndarray:
    places = truth.object_poses[:, stage.object, :3]
    strides = np.linalg.norm(np.diff(places, axis=0, prepend=places[:1]), axis=1)
    return strides < _STILL * case.period


@dataclass(frozen=True)
class Reach(Stage):
    """Each TCP is at the object, or at its handle."""

    kind = StageKind.REACH

    def holds(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> np.ndarray:
        poses = truth.object_poses
        ways = np.array([self.off_grip(case, measured.tcp[:, arm], poses) for arm in self.arms])
        across, height = np.linalg.norm(ways[..., :2], axis=-1), np.abs(ways[..., 2])
        return ((across < _REACHED[0]) & (height < _REACHED[1])).all(axis=0)


@dataclass(frozen=True)
class Grasp(Stage):
    """Both fingers touch the object."""

    kind = StageKind.GRASP

    def holds(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> np.ndarray:
        return truth.holding(self.arms)[:, self.object]


@dataclass(frozen=True)
class Lift(Stage):
    """The object is held, and above the height at which it began."""

    kind = StageKind.LIFT
    height: float = 0.02  # m

    def holds(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> np.ndarray:
        heights = truth.object_poses[:, self.object, 2]
        return truth.holding(self.arms)[:, self.object] & (heights - heights[0] >= self.height)


@dataclass(frozen=True)
class Move(Stage):
    """The object is held over its destination."""

    kind = StageKind.MOVE

    def holds(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> np.ndarray:
        assert self.destination is not None
        poses = truth.object_poses
        over = margin_in(case.scene, poses, self.destination, poses[:, self.object, :3]) > 0
        return truth.holding(self.arms)[:, self.object] & over
