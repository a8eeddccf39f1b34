"""The configs of `demo` and `study`, which chain the other commands."""

from typing import Annotated

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveInt,
)

from rollyard.pipelines import presets
from rollyard.pipelines.configs.base import OneOrMany, RayConfig, Rendering, WithPreset
from rollyard.platform.config import Config
from rollyard.platform.store.location import Location


class _Budget(Config):
    steps: PositiveInt
    batch: PositiveInt | None = None
    loaders: NonNegativeInt | None = None


class DemoConfig(RayConfig, Rendering, WithPreset):
    """Run the whole loop at a small size, and write a report."""

    PRESETS = presets.DEMO

    preset: presets.Size = "cpu"
    """The defaults for the other settings."""
    out: Location = Field("out/demo", validate_default=True)
    """The folder for every step's output."""
    seed: int = 0
    objects: Location | None = None
    """A folder of MJCF, OBJ or STL objects, in place of the built-in ones."""
    episodes: PositiveInt = 100
    failures: PositiveInt = 30
    questions: NonNegativeInt = 400
    """Built-in G questions."""
    trials: PositiveInt = 20
    """For each policy in simulation."""
    world_trials: PositiveInt = 8
    sys1: _Budget
    world: _Budget


class StudyConfig(RayConfig, Rendering, WithPreset):
    """Train Sys1's experimental arms on equal data and steps, and compare them on `study`."""

    PRESETS = presets.STUDY

    out: Location
    """The folder for every step's output. The same command goes on from what it holds."""
    preset: presets.Size = "cpu"
    """The defaults for the other settings."""
    seed: int = 0
    arms: Annotated[tuple[presets.Arm, ...], OneOrMany] = Field(presets.ARMS, min_length=1)
    """G1 is T+B+G with calibration."""
    seeds: PositiveInt = 3
    """Training seeds of T and T+B+G."""
    episodes: PositiveInt = 1000
    questions: NonNegativeInt = 2000
    """Built-in G questions to train on."""
    image_size: int = Field(96, ge=32, le=512, multiple_of=16)
    trials: PositiveInt | None = None
    """For each checkpoint. By default, the whole suite."""
    probes: PositiveInt = 500
    """Held-out B questions, and G questions."""
    side_by_side: PositiveInt = 1
    """Trainings on each GPU at once."""
    training: _Budget
