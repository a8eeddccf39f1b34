"""What `perturb` makes."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator

from rollyard.platform.core.config import Config, Ordered, some_weight
from rollyard.platform.core.errors import RollyardError, unknown_name

_GOLDEN = (5**0.5 - 1) / 2


class ReplayConfig(Config):
    seed: int = 0
    mix: dict[str, NonNegativeFloat] = {}
    """The weight of each family of failure, such as offset=3,slip=1. By default, all that the
    episodes allow."""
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
    corrections: bool = Field(False, exclude_if=lambda wanted: not wanted)
    """After each failure the teacher takes over. If it succeeds, that is stored too."""

    @property
    def identity(self) -> dict[str, object]:
        """What a failure's id follows from. It is the same failure with a correction or without."""
        return self.model_dump(mode="json", exclude={"corrections"})

    @field_validator("mix")
    @classmethod
    def _has_weight(cls, mix: dict[str, float]) -> dict[str, float]:
        return mix and some_weight(mix)


def with_mix(config: ReplayConfig, usual: Mapping[str, float]) -> ReplayConfig:
    """`usual` has every family that the episodes allow."""
    for family in (name for name, weight in config.mix.items() if weight):
        if family not in usual:
            raise RollyardError(
                f"In --mix: {unknown_name('family for these episodes', family, usual)}"
            )
    return config.model_copy(update={"mix": config.mix or dict(usual)})


def family_of(mix: Mapping[str, float], index: int) -> str:
    """Any run of indexes keeps close to the mix, so a larger count extends a smaller one."""
    families = sorted(mix)
    bounds = np.cumsum([mix[family] for family in families])
    return families[bounds.searchsorted((0.5 + index * _GOLDEN) % 1 * bounds[-1], side="right")]
