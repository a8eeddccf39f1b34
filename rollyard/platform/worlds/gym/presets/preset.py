"""What a benchmark's preset gives."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Preset:
    id: str  # for `gymnasium.make`. Its module may be one in `child/`.
    packages: tuple[str, ...]  # for the Python that Rollyard builds
    config: dict[str, Any]  # a `GymConfig`, which the user's own is laid over
    cases: int | None = None  # in the published protocol
    seed_stride: int = 1  # `--seed S` begins at the environment's seed S times this
