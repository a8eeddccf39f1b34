"""Robot state as the world model reads and writes it."""

import numpy as np
from scipy.spatial.transform import Rotation

from rollyard.platform.core.episode import ArmTrack


def pose_features(tcp: np.ndarray, gripper: np.ndarray) -> np.ndarray:
    """`[..., 8]`. Of a rotation's two quaternions, the one with positive x is taken."""
    attitude = tcp[..., 3:] * np.where(tcp[..., 4:5] < 0, -1, 1)
    return np.concatenate([tcp[..., :3], attitude, gripper[..., None]], axis=-1)


def state_features(track: ArmTrack) -> np.ndarray:
    """`[T, J + 8 E]`: joints, and each hand's pose and opening."""
    return np.column_stack([track.joints, side_by_side(pose_features(track.tcp, track.gripper))])


def lag_features(measured: ArmTrack, commanded: ArmTrack) -> np.ndarray:
    """`[T, J + 7 E]`: how joints and TCPs differ from their set-points, and the measured widths.

    Predicting this, and not the state's change, keeps errors from adding up over a rollout.
    """
    shifts = (measured.tcp - commanded.tcp)[..., :3]
    turns = (_attitudes(measured) * _attitudes(commanded).inv()).as_rotvec().reshape(shifts.shape)
    hands = np.concatenate([shifts, turns, measured.gripper[..., None]], axis=-1)
    return np.column_stack([measured.joints - commanded.joints, side_by_side(hands)])


def lag_bounds(size: int, hands: int) -> np.ndarray:
    """The least and the most `[2, size]`, of numbers that end in the hands'. A width stops at 0."""
    bounds = np.outer([-np.inf, np.inf], np.ones(size))
    bounds[0, size - 1 - 7 * np.arange(hands)] = 0
    return bounds


def track_from_lag(lag: np.ndarray, commanded: ArmTrack) -> ArmTrack:
    joints, hands = np.split(lag, [commanded.joints.shape[1]], axis=1)
    shift, turn, width = np.split(hands.reshape(-1, 7), [3, 6], axis=1)
    attitude = (Rotation.from_rotvec(turn) * _attitudes(commanded)).as_quat(scalar_first=True)
    tcp = np.column_stack([commanded.tcp.reshape(-1, 7)[:, :3] + shift, attitude])
    openings = width.clip(min=0).reshape(len(lag), -1)
    return ArmTrack(commanded.joints + joints, tcp.reshape(commanded.tcp.shape), openings)


def side_by_side(hands: np.ndarray) -> np.ndarray:
    """From `[..., E, F]` to `[..., E F]`."""
    return hands.reshape(*hands.shape[:-2], -1)


def _attitudes(track: ArmTrack) -> Rotation:
    return Rotation.from_quat(track.tcp.reshape(-1, 7)[:, 3:], scalar_first=True)
