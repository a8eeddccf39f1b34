"""Robot state as the world model reads and writes it."""

import numpy as np
from scipy.spatial.transform import Rotation

from rollyard.platform.core.episode import ArmTrack


def pose_features(tcp: np.ndarray, gripper: np.ndarray) -> np.ndarray:
    """`[..., 8]`. Of a rotation's two quaternions, the one with positive x is taken."""
    attitude = tcp[..., 3:] * np.where(tcp[..., 4:5] < 0, -1, 1)
    return np.concatenate([tcp[..., :3], attitude, gripper[..., None]], axis=-1)


def state_features(track: ArmTrack) -> np.ndarray:
    """`[T, J + 8]`: joints, TCP pose and opening."""
    return np.column_stack([track.joints, pose_features(track.tcp[:, 0], track.gripper[:, 0])])


def lag_features(measured: ArmTrack, commanded: ArmTrack) -> np.ndarray:
    """`[T, J + 7]`: how joints and TCP differ from their set-points, and the measured width.

    Predicting this, and not the state's change, keeps errors from adding up over a rollout.
    """
    return np.column_stack(
        [
            measured.joints - commanded.joints,
            measured.tcp[:, 0, :3] - commanded.tcp[:, 0, :3],
            (_attitudes(measured) * _attitudes(commanded).inv()).as_rotvec(),
            measured.gripper[:, 0],
        ]
    )


def track_from_lag(lag: np.ndarray, commanded: ArmTrack) -> ArmTrack:
    joints, shift, turn, width = np.split(lag, [-7, -4, -1], axis=1)
    attitude = (Rotation.from_rotvec(turn) * _attitudes(commanded)).as_quat(scalar_first=True)
    tcp = np.column_stack([commanded.tcp[:, 0, :3] + shift, attitude])
    return ArmTrack(commanded.joints + joints, tcp[:, None], width.clip(min=0))


def _attitudes(track: ArmTrack) -> Rotation:
    return Rotation.from_quat(track.tcp[:, 0, 3:], scalar_first=True)
