"""Small pushes of the hand. The rounds between them show a student the way back."""

from collections.abc import Mapping

import numpy as np

from rollyard.platform.core.scene import Disturbance
from rollyard.platform.scenes.settings import TaskSettings

_GAP = 1.6  # s
_TURN_PER_METRE = 8  # rad


def drawn_pushes(
    random: np.random.Generator, spread: float, sizes: Mapping[float, float], turn_per_metre: float
) -> tuple[Disturbance, ...]:
    """`sizes` are shares of `spread` (m), by each push's time (s)."""
    if not spread:
        return ()
    pushes = random.normal(0, spread, (len(sizes), 4)) * np.c_[list(sizes.values())]
    pushes[:, 2] = np.abs(pushes[:, 2]) / 2  # never into the table
    return tuple(
        Disturbance(
            kind="position_error", time=time, offset=(x, y, z), turn=turn * turn_per_metre * size
        )
        for (time, size), (x, y, z, turn) in zip(sizes.items(), pushes.tolist(), strict=True)
    )


def steady_pushes(random: np.random.Generator, task: TaskSettings) -> tuple[Disturbance, ...]:
    """Through the whole episode. They turn the hand little, since it may be holding something."""
    if not task.noise or random.random() >= task.noise_share:
        return ()
    times = np.arange(random.uniform(0, _GAP), task.time_limit, _GAP).round(1).tolist()
    return drawn_pushes(random, task.noise, dict.fromkeys(times, 1), _TURN_PER_METRE)
