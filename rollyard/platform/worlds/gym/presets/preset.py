"""What a benchmark's preset gives."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Preset:
    robot: str  # the name of its embodiment
    id: str  # for `gymnasium.make`. Its module may be one in `child/`.
    packages: tuple[str, ...]  # for the Python that Rollyard builds
    config: dict[str, Any]  # a `GymConfig`, which the user's own is laid over
    seed_stride: int = 1  # `--seed S` begins at the environment's seed S times this
