"""Tracks read at other times than those recorded. Times outside a track clamp to its ends."""

import numpy as np
from scipy.spatial.transform import Rotation, Slerp


def resample_poses(times: np.ndarray, poses: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Poses `[T, 7]` at times of any shape: positions along lines, rotations on the sphere."""
    flat = np.clip(at, times[0], times[-1]).ravel()
    positions = [np.interp(flat, times, poses[:, axis]) for axis in range(3)]
    rotations = Slerp(times, Rotation.from_quat(poses[:, 3:], scalar_first=True))(flat)
    return np.column_stack([*positions, rotations.as_quat(scalar_first=True)]).reshape(*at.shape, 7)


def mean_between(times: np.ndarray, values: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The means `[N - 1, A]` between `at` `[N]`, where `values[i]` holds up to `times[i]`."""
    areas = np.cumsum(values * np.diff(times, prepend=times[0])[:, None], axis=0)
    beyond = (at - times[-1]).clip(min=0)[:, None] * values[-1]
    reached = np.column_stack([np.interp(at, times, area) for area in areas.T]) + beyond
    return np.diff(reached, axis=0) / np.diff(at)[:, None]


def actions_per_step(
    is_absolute: np.ndarray, times: np.ndarray, actions: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """One action for each step between `ends`, where `actions[i]` holds up to `times[i]`.

    A set-point replaces those before it. Any other number may add up, so all of a step's count.
    """
    last = actions[nearest_index(times, ends[1:])]
    if is_absolute.all():
        return last
    return np.where(is_absolute, last, mean_between(times, actions, ends))


def covered(rows: np.ndarray, frames: np.ndarray, tolerance: float) -> np.ndarray:
    """Which rows lie within a camera's time."""
    return (rows >= frames[0] - tolerance) & (rows <= frames[-1] + tolerance)


def nearest_index(times: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The sample nearest in time, for images and for events that must not be blended."""
    return np.searchsorted((times[1:] + times[:-1]) / 2, at)
