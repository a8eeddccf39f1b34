"""The world model's actions. Training and rollout both compute them here."""

import numpy as np
from scipy.spatial.transform import Rotation

CONTROL_SIZE = 7
CONTROL_MEMORY = 2  # earlier set-points that a feature depends on

_NEWEST_WEIGHT = 0.75


def control_features(tcp: np.ndarray, gripper: np.ndarray, period: float) -> np.ndarray:
    """From commanded poses `[T, 7]` and openings `[T]`, the features `[T, 7]`.

    They are linear and angular velocity, smoothed causally and zero at the first sample, and
    the absolute opening. Measured finger width is never used: it would give the outcome away.
    """
    rotations = Rotation.from_quat(tcp[:, 3:], scalar_first=True)
    steps = np.zeros((len(tcp), 6))
    steps[1:, :3] = np.diff(tcp[:, :3], axis=0)
    steps[1:, 3:] = (rotations[1:] * rotations[:-1].inv()).as_rotvec()

    steps[1:] = _NEWEST_WEIGHT * steps[1:] + (1 - _NEWEST_WEIGHT) * steps[:-1]
    return np.column_stack([steps / period, gripper])
