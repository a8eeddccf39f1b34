"""What Rollyard is told about a Gymnasium environment, by a preset or by `gym:ID#CONFIG.yaml`."""

from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from rollyard.platform.core.config import Config

# `collect` draws its seeds from here up to twice as far, and `evaluate` stays below.
COLLECT_SEEDS = 2**30


class GymTask(Config):
    """One of several tasks that share their spaces."""

    instruction: str
    arguments: dict[str, Any] = {}
    """Laid over the environment's own arguments."""


class Figure(Config):
    """One number for each rollout, from a number in `info`."""

    info: str
    take: Literal["max", "min", "last", "sum", "mean"] = "max"


class GymConfig(Config):
    arguments: dict[str, Any] = {}
    """For `gymnasium.make`."""
    python: str | None = None
    """The Python to run it in, or that Python's virtual environment."""
    instruction: str | None = None
    tasks: dict[str, GymTask] = {}
    """Cases go round these. Without any, the environment is one task."""

    rate: PositiveFloat | None = None
    """Steps a second. The default is its `render_fps`, or else 10."""
    step_limit: PositiveInt | None = None
    """In place of the `max_episode_steps` that it is registered with."""
    success: str | None = None
    """The key of `info` that tells of success, in place of `success` and `is_success`."""
    stop_at_success: bool = False
    figures: dict[str, Figure] = {}
    teacher: str | None = None
    """The environment's method that gives an expert's action for an observation."""

    share_process: bool = False
    """Run a worker's copies in one process, which is safe only if they share no global state."""
    timeout: float = Field(60, gt=0, le=86_400)
    """Seconds that a step may take."""
