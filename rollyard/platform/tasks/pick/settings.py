"""What is asked for in a case of `pick`, and what is made to go wrong."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, model_validator

from rollyard.platform.core.config import Share, SomeWeight
from rollyard.platform.core.scene import DisturbanceKind
from rollyard.platform.scenes.settings import TaskSettings
from rollyard.platform.tasks.pick.case import Naming


class PickSettings(TaskSettings):
    name: str = "grasp"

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
    """Sentences with `{object}` in them, in place of the split's own. Each must ask for a lift."""
    approach_share: Share = 0.1
    """Of instructions that add a side to approach from."""
    keep_out_share: Share = 0.1
    """Of instructions that add a zone to stay out of."""
    change_share: Share = 0.08
    """Of episodes whose instruction changes on the way."""
    recall_share: Share = 0.0
    """Of episodes whose instruction gives way to "carry on", so that it must be remembered."""

    troubles: dict[DisturbanceKind, Share] = {
        "empty_grasp": 0.05,
        "position_error": 0.05,
        "object_moves": 0.05,
        "view_drops": 0.05,
    }
    """The share of episodes with each disturbance; an episode has at most one."""
    noise: float = Field(0.0, ge=0, le=0.03)
    """Standard deviation of the pushes injected on the way to the object (m). Each also turns
    the hand, by 0.25 rad for 0.01 m."""
    noise_share: Share = 1.0
    """Of episodes that get those pushes."""

    lift_height: float = Field(0.05, ge=0.05, le=0.25)

    @property
    def staged(self) -> list[DisturbanceKind]:
        return [kind for kind, share in self.troubles.items() if share]

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if sum(self.troubles.values()) + self.change_share + self.recall_share > 1 + 1e-9:
            raise ValueError("`troubles`, `change_share` and `recall_share` must sum to at most 1")
        if self.approach_share + self.keep_out_share > 1 + 1e-9:
            raise ValueError("`approach_share` and `keep_out_share` must sum to at most 1")
        return self


SETTINGS = PickSettings
