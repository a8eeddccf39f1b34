"""A robot's own state and actions, of any size, as the world model reads and writes them.

Nothing says how such an action moves the state. So the model is given the state at a chunk's
start, and predicts the change from there. Only a hand that poses drive, and joints that Sys0
drives, follow their set-points.
"""

from dataclasses import replace

import numpy as np

from rollyard.models.world.state import lag_features, state_features, track_from_lag
from rollyard.platform.core.episode import ArmTrack
from rollyard.platform.records.controls import CONTROL_MEMORY


def expected_track(start: ArmTrack, executed: ArmTrack, has_servos: bool) -> ArmTrack:
    """What the prediction is a change from. `start` has the chunk's start in each row."""
    if _vector(executed).size:
        return start
    return replace(start, tcp=executed.tcp, joints=executed.joints if has_servos else start.joints)


def action_features(executed: ArmTrack, rows: np.ndarray) -> np.ndarray:
    """Each action and its change, since it may be a place or a move."""
    actions = _vector(executed)[rows]
    changes = np.diff(actions, axis=-2)[..., CONTROL_MEMORY - 1 :, :]
    return np.concatenate([actions[..., CONTROL_MEMORY:, :], changes], axis=-1)


def action_gaps(executed: ArmTrack, start: ArmTrack) -> np.ndarray:
    """How far an action that is a place lies from the state. With other sizes, no numbers.

    At an episode's start the robot may be far from its first action, which no change shows.
    """
    actions, states = _vector(executed), _vector(start)
    return actions - states if actions.shape == states.shape else actions[:, :0]


def has_state(track: ArmTrack) -> bool:
    return bool(_vector(track).size or track.tcp.size)


def own_state(track: ArmTrack) -> np.ndarray:
    return _joined(_vector(track), state_features(track) if track.tcp.size else None)


def own_change(measured: ArmTrack, expected: ArmTrack) -> np.ndarray:
    arm = lag_features(measured, expected) if measured.tcp.size else None
    return _joined(_vector(measured) - _vector(expected), arm)


def track_from_change(change: np.ndarray, expected: ArmTrack) -> ArmTrack:
    size = _vector(expected).shape[1]
    track = track_from_lag(change[:, size:], expected) if expected.tcp.size else expected
    return replace(track, vector=_vector(expected) + change[:, :size] if size else expected.vector)


def _vector(track: ArmTrack) -> np.ndarray:
    return np.empty((len(track.tcp), 0)) if track.vector is None else track.vector


def _joined(vector: np.ndarray, arm: np.ndarray | None) -> np.ndarray:
    """With no state at all, one number that stays 0."""
    if arm is not None:
        return np.column_stack([vector, arm])
    return vector if vector.shape[1] else np.zeros((len(vector), 1))
