"""The frame that Sys1 thinks in: at the TCP, upright, and turned with the hand.

The wrist camera turns with the hand too, so a picture calls for the same move at any yaw.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from rollyard.platform.core.geometry.pose import yaw_of


@dataclass(frozen=True, slots=True)
class HandFrame:
    origin: np.ndarray  # [3]
    yaw: float
    R_base_hand: np.ndarray  # [3, 3]

    @classmethod
    def at(cls, T_base_tcp: ArrayLike) -> Self:
        pose = np.asarray(T_base_tcp)
        yaw = float(yaw_of(pose))
        cosine, sine = math.cos(yaw), math.sin(yaw)
        return cls(pose[:3], yaw, np.array([(cosine, -sine, 0), (sine, cosine, 0), (0, 0, 1)]))

    def from_base(self, points: ArrayLike) -> np.ndarray:
        return (np.asarray(points) - self.origin) @ self.R_base_hand

    def to_base(self, points: np.ndarray) -> np.ndarray:
        return points @ self.R_base_hand.T + self.origin

    def turn_to(self, yaw: ArrayLike) -> np.ndarray:
        return (np.asarray(yaw) - self.yaw + np.pi) % (2 * np.pi) - np.pi
