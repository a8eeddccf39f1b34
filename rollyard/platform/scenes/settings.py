"""A task as config: what its scenes hold, and the limits that every task has."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    SerializeAsAny,
)

from rollyard.platform.core.case import Split
from rollyard.platform.core.config import Config, Ordered, Share
from rollyard.platform.core.dressing import LookName
from rollyard.platform.core.errors import unknown_name
from rollyard.platform.core.plugins import names_a_class, task_module, task_names
from rollyard.platform.core.scene import DisturbanceKind, Engine, Rgb

type Rewrite = Literal["absent", "ambiguous", "empty", "stop", "forbidden", "caveat"]

DEFAULT_TASK = "pick"
COLOURS: dict[str, Rgb] = {
    "red": (0.85, 0.1, 0.1),
    "orange": (1.0, 0.5, 0.05),
    "yellow": (0.95, 0.88, 0.1),
    "green": (0.1, 0.65, 0.15),
    "cyan": (0.1, 0.8, 0.85),
    "blue": (0.12, 0.25, 0.95),
    "purple": (0.55, 0.15, 0.8),
    "pink": (1.0, 0.5, 0.75),
}

_Span = Annotated[tuple[PositiveFloat, PositiveFloat], Ordered]
_Count = Annotated[int, Field(ge=1, le=6)]
ObjectCount = Annotated[tuple[_Count, _Count], Ordered]


class HeldOut(Config):
    """Draw one aspect of the scenes from another split than the run's own."""

    assets: Split | None = None
    rigs: Split | None = None
    layouts: Split | None = None
    wordings: Split | None = None
    combinations: Literal["dev", "test"] | None = None
    """Use only the combinations of words that this split keeps to itself."""
    looks: bool = False
    """Tables and backgrounds of colours that no split has."""


class TaskSettings(Config):
    """A built-in task adds its own in `settings.py` of its folder."""

    # The ids of a suite's cases follow from these settings. Leaving some defaults out keeps them
    # the same in every release, so that any run pairs with an older one.
    kind: str = Field(DEFAULT_TASK, exclude_if=lambda kind: kind == DEFAULT_TASK)
    """A name from `rollyard tasks`, or module:Class."""
    name: str
    """What its results are reported under."""
    arguments: dict[str, JsonValue] = Field({}, exclude_if=lambda arguments: not arguments)
    """For the constructor of a user's class."""
    arms: Literal[1, 2] = Field(1, exclude_if=lambda arms: arms == 1)
    """For a user's class. Two stand side by side, and the wrist camera is on the left one."""
    objects: ObjectCount = (3, 4)
    """The least and the most objects in a scene."""
    families: tuple[str, ...] = ()
    """Use only these of the split's families."""
    colours: dict[str, Rgb] = Field(
        COLOURS,
        min_length=2,
    )
    held_out: HeldOut = HeldOut()
    rewrite: Rewrite | None = Field(None, exclude_if=lambda rewrite: rewrite is None)
    """Turn each instruction into one that must be refused. A caveat only sounds like one."""

    scale: _Span = (0.85, 1.15)
    """Of procedural objects; others keep their true size."""
    mass_factor: _Span = (0.6, 1.6)
    friction: _Span = (0.7, 1.2)
    finger_lengths: tuple[Annotated[float, Field(ge=0.05, le=0.12)], ...] = Field(
        (0.07, 0.075, 0.085), min_length=1
    )
    finger_widths: tuple[Annotated[float, Field(ge=0.01, le=0.04)], ...] = Field(
        (0.018, 0.022, 0.026), min_length=1
    )
    camera_jitter: float = Field(0.02, ge=0, le=0.1)
    """Of each fixed camera about its rig's position (m); aim and field of view vary with it."""
    delay: Annotated[tuple[NonNegativeFloat, Annotated[float, Field(le=0.3)]], Ordered] = (0, 0.1)
    """From an observation to its plan's start (s)."""
    noise: float = Field(0.0, ge=0, le=0.03, exclude_if=lambda noise: not noise)
    """Standard deviation of the pushes that the hand gets every 1.6 s (m). Each also turns it."""
    noise_share: Share = Field(1.0, exclude_if=lambda share: share == 1)
    """Of episodes that get those pushes."""

    hold_time: float = Field(2.0, ge=0.4, le=30)
    time_limit: PositiveFloat = 14.0

    @property
    def typical_frames(self) -> int:
        """Of an episode that takes half the time allowed, at ten frames a second."""
        return round(5 * self.time_limit)

    @property
    def staged(self) -> list[DisturbanceKind]:
        """The disturbances that its cases may hold."""
        return []


def _typed_settings(given: Any) -> Any:
    given = {"kind": given} if isinstance(given, str) else given
    if not isinstance(given, Mapping):
        return given
    kind = str(given.get("kind", DEFAULT_TASK))
    if module := task_module(kind, "settings"):
        arms = module.SETTINGS.model_fields["arms"].default
        if given.get("arms", arms) != arms:
            raise ValueError(f"{kind} has its own number of arms, {arms}. Leave `arms` out.")
        return module.SETTINGS.model_validate(given)
    if not names_a_class(kind):
        raise ValueError(f"{unknown_name('task', kind, task_names())} Or give module:Class.")
    return {"name": kind.partition(":")[2].lower(), **given}


AnyTask = Annotated[SerializeAsAny[TaskSettings], BeforeValidator(_typed_settings)]


class SceneOptions(Config):
    """What the tasks of one command share."""

    seed: int = 0
    engine: Engine = "mujoco"
    split: Split = "train"
    """Whose families, rigs, layouts and wordings the scenes use."""
    views: int = Field(2, ge=2, le=3)
    """Cameras: the wrist, the front and, with 3, the side."""
    image_size: int = Field(96, ge=32, le=512, multiple_of=16)
    """Pixels along each side of a view."""
    look: LookName = "plain"
    """realistic adds textures, shadows, varied lights and clutter, and is slower to draw."""


class SceneConfig(SceneOptions):
    """Everything, beside an index, that decides a case."""

    task: AnyTask = Field(DEFAULT_TASK, validate_default=True)
