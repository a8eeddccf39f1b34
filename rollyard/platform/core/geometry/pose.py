"""Poses as arrays `[x, y, z, qw, qx, qy, qz]`. Every function takes leading batch axes."""

import numpy as np
from numpy.typing import ArrayLike

WOBBLE = np.radians(4)  # a hand that tilts by less is meant to point down


def top_down(position: ArrayLike, yaw: ArrayLike) -> np.ndarray:
    """The pose whose z axis points at the table and whose x axis lies at `yaw` (rad)."""
    half = np.asarray(yaw, dtype=float) / 2
    pose = np.zeros((*half.shape, 7))
    pose[..., :3] = position
    pose[..., 4], pose[..., 5] = np.cos(half), np.sin(half)
    return pose


def compose(T_a_b: ArrayLike, T_b_c: ArrayLike) -> np.ndarray:
    """`T_a_c`"""
    from scipy.spatial.transform import Rotation  # slow to load, and configs import this module

    outer, inner = np.asarray(T_a_b, float), np.asarray(T_b_c, float)
    first, second = (Rotation.from_quat(x[..., 3:], scalar_first=True) for x in (outer, inner))
    place = outer[..., :3] + first.apply(inner[..., :3])
    return np.concatenate([place, (first * second).as_quat(scalar_first=True)], axis=-1)


def yaw_of(pose: np.ndarray) -> np.ndarray:
    """The heading of the pose's x axis about the base's z axis (rad)."""
    w, x, y, z = pose[..., 3], pose[..., 4], pose[..., 5], pose[..., 6]
    return np.arctan2(2 * (x * y + w * z), w * w + x * x - y * y - z * z)


def tilt_of(poses: np.ndarray) -> np.ndarray:
    """The angle of the z axis from straight down (rad)."""
    w, x, y, z = np.moveaxis(poses[..., 3:], -1, 0)
    return 2 * np.arctan2(np.hypot(w, z), np.hypot(x, y))


def hand_yaw(poses: np.ndarray) -> np.ndarray:
    """The yaw that a hand would have if it took the least turn to point down (rad).

    Unlike the heading of its x axis, that is defined for a level hand too.
    """
    twist = 2 * np.arctan2(poses[..., 5], poses[..., 4])
    return np.where(tilt_of(poses) < WOBBLE, yaw_of(poses), (twist + np.pi) % (2 * np.pi) - np.pi)


def grasp_turn(start: ArrayLike, end: ArrayLike) -> np.ndarray:
    """The least turn from one yaw to another, given that fingers repeat every half turn."""
    return (np.subtract(end, start) + np.pi / 2) % np.pi - np.pi / 2


def angle_between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The angle of the rotation that takes one pose's attitude to the other's (rad)."""
    cosine = np.abs((first[..., 3:] * second[..., 3:]).sum(axis=-1))
    return 2 * np.arccos(np.minimum(cosine, 1.0))


def turn_about(axis: ArrayLike, angle: float) -> np.ndarray:
    """The quaternion of a turn about a unit axis."""
    return np.append(np.cos(angle / 2), np.sin(angle / 2) * np.asarray(axis))


def axes_of(pose: np.ndarray) -> np.ndarray:
    """The rotation matrix `[..., 3, 3]`, whose columns are the pose's own axes."""
    w, x, y, z = pose.T[3:]
    rows = np.array(
        [
            [0.5 - y * y - z * z, x * y - w * z, x * z + w * y],
            [x * y + w * z, 0.5 - x * x - z * z, y * z - w * x],
            [x * z - w * y, y * z + w * x, 0.5 - x * x - y * y],
        ]
    )
    return 2 * rows.T.swapaxes(-1, -2)


def inverted(T_a_b: np.ndarray) -> np.ndarray:
    """`T_b_a`"""
    place = -np.einsum("...ij,...i->...j", axes_of(T_a_b), T_a_b[..., :3])
    return np.concatenate([place, T_a_b[..., 3:] * (1, -1, -1, -1)], axis=-1)
