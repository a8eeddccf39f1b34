"""What a case of `pick` holds beyond its scene, and how its rollouts can end."""

from enum import StrEnum
from typing import Literal

from rollyard.platform.core.case import Goal, SceneCase
from rollyard.platform.core.config import Config

type Naming = Literal["colour", "shape", "colour_shape", "size", "relation", "reference"]
type Side = Literal["left", "right", "near", "far"]

# Unit vectors on the table, as the robot sees it from its base.
SIDES: dict[Side, tuple[float, float]] = {
    "left": (0, 1),
    "right": (0, -1),
    "near": (-1, 0),
    "far": (1, 0),
}


class PickOutcome(StrEnum):
    MISS = "miss"  # the target never moved up or down by the threshold
    SLIP = "slip"  # it did, but was not up for the whole hold
    WRONG_OBJECT = "wrong_object"  # another object is up
    KEEP_OUT = "keep_out"
    NOT_LIFTED = "not_lifted"  # from a judge, which cannot tell a miss from a slip


class KeepOut(Config):
    """An upright cylinder of unlimited height, which the TCP must not enter."""

    anchor: int
    """The object that it surrounds."""
    centre: tuple[float, float]
    radius: float


class PickGoal(Goal):
    naming: Naming
    wording: str
    """The sentence pattern that the instruction was made from."""
    approach: Side | None = None
    keep_out: KeepOut | None = None

    @property
    def target(self) -> int:
        """Index into the scene's objects."""
        return self.referents[0]


class PickCase(SceneCase):
    goals: tuple[PickGoal, ...]
    lift_height: float

    @property
    def target(self) -> int:
        """The object that must be up at the end."""
        return self.goals[-1].target

    @property
    def subject_words(self) -> str:
        return self.scene.objects[self.target].description

    def goal_at(self, time: float) -> PickGoal:
        return self.goals[self.version_at(time)]


CASE = PickCase
