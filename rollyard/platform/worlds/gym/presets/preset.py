"""What a benchmark's preset gives."""

from dataclasses import dataclass
from typing import Any

USUAL_SIZE = 96  # px, where nothing says otherwise


@dataclass(frozen=True)
class Preset:
    robot: str  # the name of its embodiment
    id: str  # for `gymnasium.make`. Its module may be one in `guests/programs`.
    packages: tuple[str, ...]  # for the Python that Rollyard builds
    config: dict[str, Any]  # a `GymConfig`, which the user's own is laid over
    image_size: int  # the shorter side of its pictures
    seed_stride: int = 1  # `--seed S` begins at the environment's seed S times this
