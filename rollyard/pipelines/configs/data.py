"""The configs of the commands that make and check data."""

from typing import Annotated, Literal

from pydantic import (
    Field,
    PositiveInt,
)

from rollyard.pipelines import presets
from rollyard.pipelines.configs.base import (
    OneOrMany,
    RayConfig,
    Rendering,
    Rollouts,
    WithPreset,
    is_unset,
)
from rollyard.platform.config import Config
from rollyard.platform.records.config import RecordConfig, Selection
from rollyard.platform.replay.config import ReplayConfig
from rollyard.platform.sim.task import SceneConfig
from rollyard.platform.store.location import Location


class CollectConfig(Rollouts, WithPreset, SceneConfig):
    """Collect episodes in simulation."""

    PRESETS = presets.COLLECT

    preset: Literal["plain", "sys1"] = "plain"
    """With sys1, the defaults are those of the reference model's data."""
    out: Location
    """The store to write, finish or grow."""
    episodes: PositiveInt = 100
    """How many the store holds in the end."""
    policy: str = "teacher"
    """Who drives: teacher, or a student, named as for evaluate, whose states build relabels."""


class PerturbConfig(RayConfig, Rendering, ReplayConfig):
    """Replay successful episodes with perturbations, and keep the physical failures."""

    store: Location
    """The episodes to replay."""
    out: Location
    """The store to write, finish or grow."""
    count: PositiveInt | None = None
    """How many verified failures to make. By default, one for each source."""


class BuildConfig(RayConfig, Selection, RecordConfig):
    """Build T, B and G records and video clips into Zarr shards."""

    stores: Annotated[tuple[Location, ...], OneOrMany] = Field(min_length=1)
    """Episode stores or runs, to be merged."""
    out: Location
    """The shard set to write or finish."""
    questions: Annotated[tuple[Location, ...], OneOrMany] = ()
    """JSON Lines files of your own G questions."""
    image_size: int | None = Field(None, ge=32, le=512, multiple_of=16, exclude_if=is_unset)
    """Of imported frames. By default that of the other stores, or their own if it fits, or 96."""


class InspectConfig(Config):
    """Count and digest a store, shard set, checkpoint or run."""

    path: Location


class VerifyConfig(Config):
    """Read a store, shard set, checkpoint or run, and name any damage."""

    path: Location
