"""What `perturb` makes."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from rollyard.platform.core.config import Config
from rollyard.platform.tasks.pick.settings import Ordered, SomeWeight

type Family = Literal[
    "offset",
    "boundary",
    "moved_target",
    "no_close",
    "early_close",
    "slip",
    "wrong_yaw",
    "wrong_object",
]


class ReplayConfig(Config):
    seed: int = 0
    mix: Annotated[dict[Family, NonNegativeFloat], SomeWeight] = {
        "offset": 6,
        "boundary": 2,
        "moved_target": 2,
        "no_close": 1,
        "early_close": 1,
        "slip": 2,
        "wrong_yaw": 1,
        "wrong_object": 1,
    }
    """The weight of each family of failure, such as offset=3,slip=1."""
    offset: Annotated[tuple[PositiveFloat, Annotated[float, Field(le=0.15)]], Ordered] = (
        0.02,
        0.09,
    )
    """The least and greatest Cartesian offset (m)."""
    threshold: float = Field(0.02, gt=0, le=0.05)
    """A miss moves the target up or down by less than this (m)."""
    keep_near_misses: bool = True
    """Also store offset replays that held or slipped, under that label."""
    attempts: int = Field(60, ge=1)
    """Replays to spend on each failure before giving it up."""
