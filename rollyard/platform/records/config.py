"""What `build` makes of each episode."""

import math
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from rollyard.platform.core.case import Split
from rollyard.platform.core.config import MOST_COUNT, Config, OneOrMany, Share
from rollyard.platform.core.embodiment import Embodiment
from rollyard.platform.core.episode import Origin
from rollyard.platform.selection.filters import EpisodeFilter

type Paths = Literal["measured", "planned"]

_Questions = Annotated[int, Field(ge=0, le=MOST_COUNT)]

_HORIZON, _HORIZON_TIME = 16, 0.4  # actions, and s: a world model's round


class RecordConfig(Config):
    seed: int = 0
    rate: float = Field(10.0, ge=1, le=100)
    """Frames a second of the shards, and so of a world model. Rollyard's own scenes keep theirs."""
    horizon: int | None = Field(None, ge=1, le=256)
    """How many of a robot's own actions a T record holds. By default 16, or 0.4 s of them if
    that is more."""
    paths: Paths = "measured"
    """What a T record of Rollyard's own scenes holds: how the teacher's hand moved, or its plan.
    A plan also shows how hard to press, and needs no simulation."""
    pair_share: Share = 0.5
    """Of teacher episodes that get a counterfactual pair, made by executing again."""
    refusal_share: Share = 0.5
    """Of episodes whose moments also serve, under other words, to teach when to `escalate`."""
    relabel_share: Share = 1.0
    """Of a student's moments and a teacher's disturbed ones, how many the teacher labels. That is
    most of a build's work, and the others give no record."""
    corrections: NonNegativeInt = 2
    """Moments of each replay that the teacher takes over from, for T and B records."""
    records: bool = True
    """Without T, B and G records, shards serve only the world model, and build far faster."""
    clips: bool = True
    """Without the world model's clips, shards hold a quarter of the frames."""
    failure_share: float = Field(0.1, ge=0, lt=1)
    """Of the world model's clips that come from failures."""
    clip_context: int = Field(10, ge=6, le=66)
    """Frames of a clip up to and including its start."""
    clip_future: int = Field(12, ge=4, le=10_000)
    replay_share: Share = 0.05
    """Of episodes that are simulated again, to check that they reproduce."""
    general: dict[Split, _Questions] = {"train": 2000, "dev": 500, "test": 500}
    """How many built-in G questions to make for each split."""

    def horizon_of(self, robot: Embodiment) -> int:
        return self.horizon or max(_HORIZON, math.ceil(_HORIZON_TIME * robot.rate))


class Selection(EpisodeFilter):
    """Which episodes a build takes. An empty list takes all."""

    split: Annotated[tuple[Split, ...], OneOrMany] = ()
    """Only these splits, of episodes and of G questions."""
    origin: Annotated[tuple[Origin, ...], OneOrMany] = ("simulated", "replayed", "imported", "real")
    """Only episodes that came from these."""
