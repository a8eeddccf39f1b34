"""Top-down grasps for a parallel gripper, planned on an object's surface points."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.spatial.transform import Rotation

from rollyard.platform.core.geometry.pose import grasp_turn
from rollyard.platform.core.scene import FINGER_TIP, Gripper
from rollyard.platform.scenes.objects.asset import Asset

_YAWS = np.radians(np.arange(0, 180, 5))
_SHIFTS = np.array([0, -0.006, 0.006, -0.012, 0.012, -0.02, 0.02])  # m from the centre of mass
_PAD = 0.02  # m of the object that a finger covers
_LOWEST_TCP = FINGER_TIP + 0.004
_PALM_GAP = 0.008
_CLEARANCE = 0.01  # m of the stroke left free, to come down around the object
_AS_GOOD = 0.0012  # m of cost


@dataclass(frozen=True, slots=True)
class Grasp:
    position: np.ndarray  # [3], of the TCP
    yaw: float
    width: float
    top: float  # height of the object's highest point


@dataclass(frozen=True, slots=True)
class _Options:
    """Equally good grasps of an unscaled object, relative to its centre of mass."""

    centres: np.ndarray  # [G, 2]
    yaws: np.ndarray  # [G]
    width: float
    top: float


def grasp_width(asset: Asset) -> float:
    """How wide the fingers find the object as it rests (m)."""
    return _plan(asset, (0.0, 0.0, 1.0)).width


def fits(asset: Asset, gripper: Gripper, scale: float = 1.0) -> bool:
    return grasp_width(asset) * scale <= gripper.stroke - _CLEARANCE


def choose_grasp(
    asset: Asset, scale: float, T_base_object: np.ndarray, gripper: Gripper, yaw: float
) -> Grasp:
    """Of the best grasps of the object as it lies, the one that needs the least turn from `yaw`."""
    w, x, y, z = T_base_object[3:].tolist()
    up = (2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y))
    # Rounding lets one plan serve an object that only slides and turns on the table.
    options = _plan(asset, (round(up[0], 1) + 0.0, round(up[1], 1) + 0.0, round(up[2], 1) + 0.0))

    # The twist about the vertical that remains once `_upright` has undone the tilt.
    heading = 2 * (np.arctan2(z, w) if up[2] > -0.95 else np.arctan2(y, x))
    turns = grasp_turn(yaw, options.yaws + heading)
    best = np.abs(turns).argmin()

    along, across = options.centres[best] * scale
    cosine, sine = np.cos(heading), np.sin(heading)
    top = T_base_object[2] + options.top * scale
    reach = gripper.finger_length - FINGER_TIP - _PALM_GAP
    position = np.array(
        [
            T_base_object[0] + cosine * along - sine * across,
            T_base_object[1] + sine * along + cosine * across,
            max(T_base_object[2] - 0.004, top - reach, _LOWEST_TCP),
        ]
    )
    return Grasp(position, float(yaw + turns[best]), options.width * scale, float(top))


@lru_cache(maxsize=1024)
def _plan(asset: Asset, up: tuple[float, float, float]) -> _Options:
    points = _upright(up).apply(asset.surface)
    axes = np.stack([np.cos(_YAWS), np.sin(_YAWS)], axis=1)  # [Y, 2], along the fingers' faces
    normals = axes[:, ::-1] * (-1, 1)
    along = (axes @ points[:, :2].T).astype(np.float32)  # [Y, P]
    across = (normals @ points[:, :2].T).astype(np.float32)

    costs, widths, middles = np.empty((3, len(_SHIFTS), len(_YAWS)))
    for row, shift in enumerate(_SHIFTS):
        # Each finger in two halves: if they meet the object at different depths, it will twist.
        halves = [np.abs(along - (shift + side * _PAD / 4)) < _PAD / 4 for side in (-1, 1)]
        high = np.array([np.where(half, across, -1).max(axis=1) for half in halves])
        low = np.array([np.where(half, across, 1).min(axis=1) for half in halves])

        widths[row] = high.max(axis=0) - low.min(axis=0)
        middles[row] = (high.max(axis=0) + low.min(axis=0)) / 2
        slant = np.minimum(np.ptp(high, axis=0) + np.ptp(low, axis=0), 0.01)
        costs[row] = widths[row] + slant + 1.5 * abs(shift) + 0.3 * np.abs(middles[row])
    costs[widths <= 0] = np.inf

    rows = costs.argmin(axis=0)
    yaws = np.flatnonzero(costs.min(axis=0) < costs.min() + _AS_GOOD)
    rows = rows[yaws]
    centres = axes[yaws] * _SHIFTS[rows, None] + normals[yaws] * middles[rows, yaws, None]
    return _Options(centres, _YAWS[yaws], float(widths[rows, yaws].max()), points[:, 2].max())


def _upright(up: tuple[float, float, float]) -> Rotation:
    """The least rotation that makes the object's direction `up` vertical."""
    if up[2] <= -0.95:
        return Rotation.from_rotvec((np.pi, 0, 0))
    return Rotation.align_vectors((0, 0, 1), up)[0]
