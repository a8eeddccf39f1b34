"""Privileged state: what the teacher may know and a student may not."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rollyard.platform.core.case import Case
from rollyard.platform.scenes.objects.asset import Asset


@dataclass(frozen=True, slots=True)
class Truth:
    case: Case
    assets: tuple[Asset, ...]
    object_poses: np.ndarray  # [N, 7]
    rest_heights: np.ndarray  # [N]
    held: np.ndarray  # bool [N]: both fingers touch the object


class Oracle(Protocol):
    def truth(self, rollout: str) -> Truth:
        """The present state of the rollout that a request names."""
