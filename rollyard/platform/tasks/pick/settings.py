"""A task as config: what scenes hold, what is asked for, and what is made to go wrong."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from rollyard.platform.core.case import Engine, Naming, Rgb, Split, TroubleKind
from rollyard.platform.core.config import Config, Share


def _ordered[T: tuple](pair: T) -> T:
    if pair[0] > pair[1]:
        raise ValueError(f"give the lower end first, not {list(pair)}")
    return pair


def _some_weight[T: dict](weights: T) -> T:
    if not sum(weights.values()):
        raise ValueError("give at least one entry a weight above 0")
    return weights


Ordered, SomeWeight = AfterValidator(_ordered), AfterValidator(_some_weight)
_Span = Annotated[tuple[PositiveFloat, PositiveFloat], Ordered]
_Count = Annotated[int, Field(ge=1, le=6)]


class HeldOut(Config):
    """Draw one aspect of the scenes from another split than the run's own."""

    assets: Split | None = None
    rigs: Split | None = None
    layouts: Split | None = None
    wordings: Split | None = None
    combinations: Literal["dev", "test"] | None = None
    """Use only the pairs of a naming and a constraint that this split keeps to itself."""
    looks: bool = False
    """Tables and backgrounds of colours that no split has."""


class TaskConfig(Config):
    name: str = "grasp"
    objects: Annotated[tuple[_Count, _Count], Ordered] = (3, 4)
    """The least and the most objects in a scene."""
    families: tuple[str, ...] = ()
    """Use only these of the split's families."""
    colours: dict[str, Rgb] = Field(
        {
            "red": (0.85, 0.1, 0.1),
            "orange": (1.0, 0.5, 0.05),
            "yellow": (0.95, 0.88, 0.1),
            "green": (0.1, 0.65, 0.15),
            "cyan": (0.1, 0.8, 0.85),
            "blue": (0.12, 0.25, 0.95),
            "purple": (0.55, 0.15, 0.8),
            "pink": (1.0, 0.5, 0.75),
        },
        min_length=2,
    )
    held_out: HeldOut = HeldOut()

    naming: Annotated[dict[Naming, NonNegativeFloat], SomeWeight] = {
        "colour": 3,
        "shape": 2,
        "colour_shape": 3,
        "size": 1,
        "relation": 1,
        "reference": 1,
    }
    """How often instructions name the target in each way."""
    wordings: tuple[Annotated[str, Field(pattern=r"\{object\}")], ...] = ()
    """Sentences with `{object}` in them, in place of the split's own."""
    approach_share: Share = 0.1
    """Of instructions that add a side to approach from."""
    keep_out_share: Share = 0.1
    """Of instructions that add a zone to stay out of."""
    change_share: Share = 0.08
    """Of episodes whose instruction changes on the way."""
    recall_share: Share = 0.0
    """Of episodes whose instruction gives way to "carry on", so that it must be remembered."""

    troubles: dict[TroubleKind, Share] = {
        "empty_grasp": 0.05,
        "position_error": 0.05,
        "object_moves": 0.05,
        "view_drops": 0.05,
    }
    """The share of episodes with each staged trouble; an episode has at most one."""
    noise: float = Field(0.0, ge=0, le=0.03)
    """Standard deviation of the pushes injected on the way to the object (m). Each also turns
    the hand, by 0.25 rad for 0.01 m."""
    noise_share: Share = 1.0
    """Of episodes that get those pushes."""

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

    lift_height: float = Field(0.05, ge=0.05, le=0.25)
    hold_time: float = Field(2.0, ge=0.4, le=30)
    time_limit: PositiveFloat = 14.0

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if sum(self.troubles.values()) + self.change_share + self.recall_share > 1 + 1e-9:
            raise ValueError("`troubles`, `change_share` and `recall_share` must sum to at most 1")
        if self.approach_share + self.keep_out_share > 1 + 1e-9:
            raise ValueError("`approach_share` and `keep_out_share` must sum to at most 1")
        return self


class SceneConfig(Config):
    """Everything, beside an index, that decides a case."""

    seed: int = 0
    engine: Engine = "mujoco"
    split: Split = "train"
    """Whose families, rigs, layouts and wordings the scenes use."""
    views: int = Field(2, ge=2, le=3)
    """Cameras: the wrist, the front and, with 3, the side."""
    image_size: int = Field(96, ge=32, le=512, multiple_of=16)
    """Pixels along each side of a view."""
    task: TaskConfig = TaskConfig()
