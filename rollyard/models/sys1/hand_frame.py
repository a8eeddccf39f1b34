"""The frame that Sys1 thinks in: at the TCP, upright, and turned with the hand.

The wrist camera turns with the hand too, so a picture calls for the same move at any yaw.

An attitude is a yaw of a hand that points down, and then a tilt: the least turn from straight down
to the tool's axis, as the x and y of a rotation vector. Unlike Euler angles, that holds for a
level hand too.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from rollyard.platform.core.geometry.pose import WOBBLE, axes_of, hand_yaw, tilt_of


def yaw_and_tilt(poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`[...]` and `[..., 2]`, in the base frame."""
    x, y, _ = np.moveaxis(axes_of(poses)[..., 2], -1, 0)
    towards = np.arctan2(y, x)
    tilt = tilt_of(poses)[..., None] * np.stack([np.sin(towards), -np.cos(towards)], axis=-1)
    return hand_yaw(poses), _without_wobble(tilt)


def _without_wobble(tilt: np.ndarray) -> np.ndarray:
    return np.where(np.linalg.norm(tilt, axis=-1, keepdims=True) < WOBBLE, 0, tilt)


def tilted(poses: np.ndarray, tilt: np.ndarray) -> np.ndarray:
    """Poses `[P, 7]` that point down, each turned by its tilt."""
    if not tilt.any():
        return poses
    down = Rotation.from_quat(poses[:, 3:], scalar_first=True)
    turned = Rotation.from_rotvec(np.pad(tilt, ((0, 0), (0, 1)))) * down
    return np.hstack([poses[:, :3], turned.as_quat(scalar_first=True)])


@dataclass(frozen=True, slots=True)
class HandFrame:
    origin: np.ndarray  # [3]
    yaw: float
    R_base_hand: np.ndarray  # [3, 3]
    tilt: np.ndarray  # [2] of the hand, in this frame

    @classmethod
    def at(cls, T_base_tcp: ArrayLike) -> Self:
        pose = np.asarray(T_base_tcp)
        yaw, tilt = yaw_and_tilt(pose)
        cosine, sine = math.cos(yaw), math.sin(yaw)
        R_base_hand = np.array([(cosine, -sine, 0), (sine, cosine, 0), (0, 0, 1)])
        return cls(pose[:3], float(yaw), R_base_hand, tilt @ R_base_hand[:2, :2])

    def from_base(self, points: ArrayLike) -> np.ndarray:
        return (np.asarray(points) - self.origin) @ self.R_base_hand

    def to_base(self, points: np.ndarray) -> np.ndarray:
        return points @ self.R_base_hand.T + self.origin

    def change_to(self, tilt: np.ndarray) -> np.ndarray:
        """From the hand's own tilt to one in the base frame."""
        return tilt @ self.R_base_hand[:2, :2] - self.tilt

    def tilt_after(self, change: np.ndarray) -> np.ndarray:
        return _without_wobble((self.tilt + change) @ self.R_base_hand[:2, :2].T)

    def turn_to(self, yaw: ArrayLike) -> np.ndarray:
        return (np.asarray(yaw) - self.yaw + np.pi) % (2 * np.pi) - np.pi
