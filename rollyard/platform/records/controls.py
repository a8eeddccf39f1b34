"""The world model's actions. Training and rollout both compute them here."""

import numpy as np
from scipy.spatial.transform import Rotation

INTERVAL = 4  # frames in one of the world model's chunks
CONTROL_MEMORY = 2  # earlier set-points that a feature depends on

_NEWEST_WEIGHT = 0.75


def control_features(tcp: np.ndarray, gripper: np.ndarray, period: float) -> np.ndarray:
    """From commanded poses `[..., T, 7]` and openings `[..., T]`, the features `[..., T, 7]`.

    They are linear and angular velocity, smoothed causally and zero at the first sample, and
    the absolute opening. Measured finger width is never used: it would give the outcome away.
    """
    now, before = (
        Rotation.from_quat(each.reshape(-1, 4), scalar_first=True)
        for each in (tcp[..., 1:, 3:], tcp[..., :-1, 3:])
    )
    shifts = np.diff(tcp[..., :3], axis=-2)
    steps = np.zeros((*gripper.shape, 6))
    steps[..., 1:, :3] = shifts
    steps[..., 1:, 3:] = (now * before.inv()).as_rotvec().reshape(shifts.shape)

    smooth = _NEWEST_WEIGHT * steps[..., 1:, :] + (1 - _NEWEST_WEIGHT) * steps[..., :-1, :]
    steps[..., 1:, :] = smooth
    return np.concatenate([steps / period, gripper[..., None]], axis=-1)
