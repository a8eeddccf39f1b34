"""Robot state as the world model reads and writes it."""

import numpy as np
from scipy.spatial.transform import Rotation

from rollyard.platform.contracts.episode import ArmTrack
from rollyard.platform.contracts.observation import ArmState

STATE_SIZE = 15  # joints, TCP pose, measured width
LAG_SIZE = 14


def state_features(track: ArmTrack) -> np.ndarray:
    """`[T, STATE_SIZE]`. Of a rotation's two quaternions, the one with positive x is taken."""
    tcp = track.tcp[:, 0]
    attitude = tcp[:, 3:] * np.where(tcp[:, 4:5] < 0, -1, 1)
    return np.column_stack([track.joints, tcp[:, :3], attitude, track.gripper[:, 0]])


def lag_features(measured: ArmTrack, commanded: ArmTrack) -> np.ndarray:
    """`[T, LAG_SIZE]`: how joints and TCP differ from their set-points, and the measured width.

    Predicting this, and not the state's change, keeps errors from adding up over a rollout.
    """
    actual, wanted = (
        Rotation.from_quat(track.tcp[:, 0, 3:], scalar_first=True)
        for track in (measured, commanded)
    )
    return np.column_stack(
        [
            measured.joints - commanded.joints,
            measured.tcp[:, 0, :3] - commanded.tcp[:, 0, :3],
            (actual * wanted.inv()).as_rotvec(),
            measured.gripper[:, 0],
        ]
    )


def state_from_lag(lag: np.ndarray, commanded: ArmState) -> ArmState:
    attitude = Rotation.from_rotvec(lag[10:13]) * Rotation.from_quat(
        commanded.tcp[3:], scalar_first=True
    )
    tcp = np.concatenate([commanded.tcp[:3] + lag[7:10], attitude.as_quat(scalar_first=True)])
    return ArmState(commanded.joints + lag[:7], tcp, max(float(lag[13]), 0.0))
