"""Where objects stand on the table. Each split has patterns of its own."""

from collections.abc import Callable

import numpy as np

from rollyard.platform.core.case import Split
from rollyard.platform.core.scene import Scene
from rollyard.platform.core.seeding import pick

AREA_LOW, AREA_HIGH = np.array([0.41, -0.19]), np.array([0.67, 0.19])
_TRIES = 256

type Area = tuple[tuple[float, float], tuple[float, float]]  # its least and its greatest corner
WIDE_AREA: Area = (0.39, -0.235), (0.68, 0.235)
_SPREAD_TRIES, _SPREAD_STEPS = 8, 40

# Each pattern gives `[tries, count, 2]` positions in the unit square.
type _Pattern = Callable[[np.random.Generator, int], np.ndarray]


def _scatter(random: np.random.Generator, count: int) -> np.ndarray:
    return random.random((_TRIES, count, 2))


def _lanes(random: np.random.Generator, count: int) -> np.ndarray:
    points = _scatter(random, count)
    points[..., 1] = (np.arange(count) + points[..., 1]) / count
    return points


def _arc(random: np.random.Generator, count: int) -> np.ndarray:
    points = _lanes(random, count)
    bulge = np.sin(np.pi * points[..., 1]) * 0.9 + points[..., 0] * 0.1
    points[..., 0] = np.where(random.random((_TRIES, 1)) < 0.5, bulge, 1 - bulge)
    return points


def _ring(random: np.random.Generator, count: int) -> np.ndarray:
    angles = 2 * np.pi * (np.arange(count) / count + random.random((_TRIES, 1)))
    radii = random.uniform(0.3, 0.5, (_TRIES, 1, 1))
    return 0.5 + radii * np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def _two_rows(random: np.random.Generator, count: int) -> np.ndarray:
    points = _lanes(random, count)
    row = (np.arange(count) + random.integers(2, size=(_TRIES, 1))) % 2
    points[..., 0] = 0.1 * points[..., 0] + 0.9 * row
    return points


LAYOUTS: dict[Split, dict[str, _Pattern]] = {
    "train": {"scatter": _scatter, "lanes": _lanes},
    "dev": {"arc": _arc},
    "test": {"ring": _ring, "two_rows": _two_rows},
}


def sample_layout(
    random: np.random.Generator, split: Split, radii: np.ndarray, hand: float
) -> tuple[str, np.ndarray] | None:
    """A pattern's name and positions `[N, 2]`, or None if objects so large did not fit."""
    name = pick(random, LAYOUTS[split])
    points = LAYOUTS[split][name](random, len(radii))[:, random.permutation(len(radii))]
    positions = AREA_LOW + points * (AREA_HIGH - AREA_LOW)

    roomy = has_room(positions, radii, hand)
    return (name, positions[roomy.argmax()]) if roomy.any() else None


def spread_layout(
    random: np.random.Generator, split: Split, radii: np.ndarray, hands: np.ndarray, area: Area
) -> tuple[str, np.ndarray] | None:
    """For a crowded table: a pattern whose objects are pushed apart until each has room.

    `hands` is the radius that the hand needs around each, which is 0 for one that it never takes.
    """
    name, (low, high) = pick(random, LAYOUTS[split]), np.array(area)
    points = LAYOUTS[split][name](random, len(radii))[:_SPREAD_TRIES]
    positions = low + points[:, random.permutation(len(radii))] * (high - low)

    needed = _needed(radii, hands)
    for _ in range(_SPREAD_STEPS):
        ways = positions[:, :, None] - positions[:, None]
        gaps = np.linalg.norm(ways, axis=-1)
        if (roomy := (gaps >= needed).all(axis=(1, 2))).any():
            return name, positions[roomy.argmax()]
        shares = (1.03 * needed - gaps).clip(0) / (gaps + 1e-9)
        positions = (positions + 0.6 * (shares[..., None] * ways).sum(axis=2)).clip(low, high)
    return None


def _needed(radii: np.ndarray, hand: float | np.ndarray) -> np.ndarray:
    """The least distance between each two objects `[N, N]`."""
    needed = np.maximum(radii, hand)[:, None] + radii + 0.004
    return np.maximum(needed, needed.T) * (1 - np.eye(len(radii)))


def has_room(positions: np.ndarray, radii: np.ndarray, hand: float) -> np.ndarray:
    """For layouts `[..., N, 2]`, whether the hand can reach each object past the others."""
    gaps = np.linalg.norm(positions[..., None, :] - positions[..., None, :, :], axis=-1)
    return (gaps >= _needed(radii, hand)).all(axis=(-1, -2))


def free_shift(
    random: np.random.Generator, scene: Scene, radii: np.ndarray, index: int, distance: float
) -> tuple[float, float, float] | None:
    """A move of one object by `distance` that keeps it in the area and clear of the others."""
    angles = random.uniform(0, 2 * np.pi, 32)
    shifts = distance * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    moved = np.tile([each.position for each in scene.objects], (len(shifts), 1, 1))
    moved[:, index] += shifts

    inside = ((moved[:, index] > AREA_LOW - 0.02) & (moved[:, index] < AREA_HIGH + 0.02)).all(1)
    gaps = np.linalg.norm(moved - moved[:, index, None], axis=-1)
    free = shifts[inside & (gaps >= _needed(radii, scene.rig.gripper.hand_radius)[index]).all(1)]
    return (float(free[0, 0]), float(free[0, 1]), 0.0) if len(free) else None
