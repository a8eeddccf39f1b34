"""What Rollyard is told about a Gymnasium environment, by a preset or by `gym:ID#CONFIG.yaml`."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from rollyard.platform.core.config import Config
from rollyard.platform.core.embodiment import VIEW_NAME, Channel

type Orientation = Literal["upright", "upside_down", "half_turn"]


class GymTask(Config):
    """One of several tasks that share their spaces."""

    instruction: str
    arguments: dict[str, Any] = {}
    """Laid over the environment's own arguments."""


class Figure(Config):
    """One number for each rollout, from a number in `info`."""

    info: str
    take: Literal["max", "min", "last", "sum", "mean"] = "max"


class StateChannel(Channel):
    """Numbers of the observation that the robot senses of itself."""

    key: str = "observation"
    """Nested keys are joined by dots. An observation that is no Dict has the key `observation`."""
    start: NonNegativeInt = 0
    """The first of its numbers. Without a `size`, it has all from there on."""


class ActionChannel(Channel):
    starts_at: str | None = None
    """The state channel that an absolute action equals before the first step."""


class GymConfig(Config):
    arguments: dict[str, Any] = {}
    """For `gymnasium.make`."""
    python: str | None = None
    """The Python to run it in, or that Python's virtual environment."""
    instruction: str | None = None
    tasks: dict[str, GymTask] = {}
    """Cases go round these. Without any, the environment is one task."""
    only: tuple[str, ...] = Field((), exclude_if=lambda only: not only)
    """The names of the tasks to run. By default, all."""

    cameras: dict[Annotated[str, Field(pattern=VIEW_NAME)], str] | None = None
    """For each name, a key of the observation, or `render`. The default is every image in the
    observation, or else what `render` draws."""
    orientation: Orientation = "upright"
    """Of its pictures. Views are put right, and the observation that `act` gets stays as it is."""
    frame_every: PositiveInt | None = None
    """Steps between the frames that a recording keeps."""
    state: tuple[StateChannel, ...] | None = None
    """All other numbers of the observation are privileged."""
    sensed: tuple[str, ...] = ()
    """Patterns of further keys that the robot senses of itself, which so are not privileged."""
    action: tuple[ActionChannel, ...] | None = None
    """What the numbers of an action are, in order. Those of a Dict go by its sorted keys."""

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
    """Seconds that a call may take, and one more for each of its steps."""
