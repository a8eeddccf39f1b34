"""Procedural textures. Each wraps around at its edges, and follows from its name and a variant."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from scipy import fft
from scipy.spatial import KDTree

from rollyard.platform.core.dressing import Finish, Surface
from rollyard.platform.core.seeding import random_stream

SIZE = 512  # pixels along a side
VARIANTS = 4
_FACE = 64  # pixels along a side of one face of an object's texture

type _Random = np.random.Generator
type _Rgb = tuple[float, float, float]

_V, _U = np.mgrid[:SIZE, :SIZE].astype(np.float32) / SIZE


def image_of(surface: Surface) -> np.ndarray:
    """uint8 `[SIZE, SIZE, 3]`, before its tint."""
    return _image(surface.kind, surface.variant)


@lru_cache(maxsize=48)
def _image(kind: str, variant: int) -> np.ndarray:
    random = random_stream("surface", kind, variant)
    image = _PAINTERS[kind](random) * _wear(random)[..., None]
    return _bytes(image.swapaxes(0, 1) if variant % 2 else image)


@lru_cache
def finish_image(finish: Finish) -> np.ndarray:
    """Six faces of a cube, one above another. They are grey, so an object keeps its hue."""
    random = random_stream("finish", finish)
    along, across, depth = {
        "plastic": (1, 1, 0.012),
        "painted_wood": (14, 0.6, 0.055),
        "rubber": (0.5, 0.5, 0.045),
        "glazed": (3, 3, 0.03),
    }[finish]
    faces = np.concatenate([_noise(random, along, across, _FACE) for _ in range(6)])
    return _bytes(_shaded((1, 1, 1), depth * (faces - 1.5)))


def _bytes(image: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray((255 * image.clip(0, 1)).round().astype(np.uint8))


def _noise(random: _Random, along: float, across: float = 0, size: int = SIZE) -> np.ndarray:
    """Of unit spread, blurred over so many pixels along the rows and across them."""
    rows, columns = fft.fftfreq(size)[:, None], fft.rfftfreq(size)
    squares = (along * columns) ** 2 + ((across or along) * rows) ** 2
    blur = np.exp(-2 * np.pi**2 * squares).astype(np.float32)
    blur[0, 0] = 0
    field = fft.irfft2(fft.rfft2(random.standard_normal((size, size), np.float32)) * blur)
    return field / field.std()


def _clouds(random: _Random) -> np.ndarray:
    return 0.75 * _noise(random, 28) + 0.5 * _noise(random, 8) + 0.35 * _noise(random, 2)


def _shaded(rgb: _Rgb, change: np.ndarray) -> np.ndarray:
    return np.array(rgb, np.float32) * (1 + change[..., None])


def _wear(random: _Random) -> np.ndarray:
    """Faint stains and scratches."""
    wear = 1 - 0.035 * (_noise(random, 16) - 0.8).clip(0)
    steps = np.linspace(0, 1, 150)
    for _ in range(40):
        angles = random.uniform(0, 2 * np.pi) + random.normal(0, 0.3) * steps
        path = random.uniform(10, 90) * steps * np.stack([np.cos(angles), np.sin(angles)])
        rows, columns = (path + random.uniform(0, SIZE, (2, 1))).astype(int) % SIZE
        wear[rows, columns] *= 1 + random.uniform(-0.07, 0.09) * np.sin(np.pi * steps)
    return wear


def _wood(random: _Random, light: _Rgb, dark: _Rgb, boards: int, joints: int = 0) -> np.ndarray:
    rows, columns = np.mgrid[:SIZE, :SIZE]
    board = rows * boards // SIZE
    columns = (columns + random.integers(SIZE, size=boards)[board]) % SIZE
    piece = board * max(joints, 1) + columns * joints // SIZE
    tone, phase = random.normal(size=(2, piece.max() + 1))[:, piece]

    drift = 1.5 * _noise(random, 110, 22) + 0.07 * _noise(random, 14, 3)
    rings = (36 * _V + drift[rows, columns] + phase) % 1
    pores, streaks = _noise(random, 7, 0.45), _noise(random, 70, 2.5)[rows, columns]
    share = 0.3 + 0.3 * rings**3 + 0.08 * pores + 0.09 * streaks + 0.1 * tone
    share += 0.3 * ((piece != np.roll(piece, 1, 0)) | (piece != np.roll(piece, 1, 1)))
    return light + share[..., None] * np.subtract(dark, light)


def _mottled(random: _Random, rgb: _Rgb, grain: float, fine: float, broad: float) -> np.ndarray:
    return _shaded(rgb, fine * _noise(random, grain) + broad * _clouds(random))


def _steel(random: _Random) -> np.ndarray:
    brushed = 0.03 * _noise(random, 30, 0.4) + 0.025 * _noise(random, 120, 14)
    return _shaded((0.62, 0.63, 0.65), brushed + 0.012 * _clouds(random))


def _breadboard(random: _Random) -> np.ndarray:
    """An optical table, with its grid of threaded holes."""
    radius = np.hypot(_U * 16 % 1 - 0.5, _V * 16 % 1 - 0.5) * SIZE / 16
    return _steel(random) * (0.35 + 0.65 * (radius - 2.2).clip(0, 1))[..., None]


def _cloth(random: _Random, rgb: _Rgb) -> np.ndarray:
    threads = _noise(random, 9, 0.5) + _noise(random, 0.5, 9)
    return _shaded(rgb, 0.045 * threads + 0.03 * _noise(random, 50, 16))


def _marble(random: _Random) -> np.ndarray:
    bends = _noise(random, 45) + 0.2 * _noise(random, 9) + 0.05 * _noise(random, 2)
    veins = np.exp(-7 * np.abs(np.sin(2 * np.pi * (_U + _V) + 1.3 * bends)))
    return _shaded((0.76, 0.75, 0.73), 0.03 * _clouds(random) - 0.24 * veins)


def _chips(random: _Random, rgb: _Rgb, count: int, contrast: float) -> np.ndarray:
    """Pressed from pieces, as cork and granite are."""
    points = np.stack([_U, _V], axis=-1) + 0.002 * _noise(random, 2)[..., None]
    _, chip = KDTree(random.random((count, 2)), boxsize=1).query(points % 1)
    return _shaded(rgb, contrast * random.normal(size=count)[chip] + 0.02 * _clouds(random))


def _tiles(random: _Random, rgb: _Rgb, count: int) -> np.ndarray:
    tone = random.normal(0, 0.04, (count, count))[
        (_V * count).astype(int), (_U * count).astype(int)
    ]
    grout = np.minimum(_U * count % 1, _V * count % 1) < 2.5 * count / SIZE
    return _shaded(rgb, tone + 0.025 * _clouds(random) - 0.35 * grout)


def _ruled_mat(random: _Random) -> np.ndarray:
    lines = sum(np.minimum(_U * n % 1, _V * n % 1) < n / SIZE for n in (8, 32))
    return _mottled(random, (0.27, 0.34, 0.32), 0.6, 0.03, 0.02) + 0.13 * np.atleast_3d(lines)


# Tables are dull and of middle brightness, so that no object or finger vanishes against one.
_PAINTERS: dict[str, Callable[[_Random], np.ndarray]] = {
    "oak": partial(_wood, light=(0.76, 0.65, 0.51), dark=(0.48, 0.37, 0.26), boards=4),
    "walnut": partial(_wood, light=(0.53, 0.42, 0.34), dark=(0.27, 0.2, 0.16), boards=3),
    "plywood": partial(_wood, light=(0.83, 0.77, 0.66), dark=(0.64, 0.54, 0.41), boards=1),
    "laminate": partial(_mottled, rgb=(0.72, 0.72, 0.7), grain=0.6, fine=0.03, broad=0.012),
    "rubber_mat": partial(_mottled, rgb=(0.37, 0.41, 0.46), grain=0.8, fine=0.05, broad=0.025),
    "steel": _steel,
    "linen": partial(_cloth, rgb=(0.66, 0.64, 0.59)),
    "cork": partial(_chips, rgb=(0.62, 0.52, 0.41), count=14000, contrast=0.08),
    "felt": partial(_mottled, rgb=(0.44, 0.44, 0.45), grain=1.1, fine=0.08, broad=0.03),
    "butcher_block": partial(
        _wood, light=(0.78, 0.66, 0.54), dark=(0.5, 0.37, 0.28), boards=14, joints=2
    ),
    "marble": _marble,
    "granite": partial(_chips, rgb=(0.52, 0.51, 0.51), count=20000, contrast=0.14),
    "breadboard": _breadboard,
    "ruled_mat": _ruled_mat,
    "denim": partial(_cloth, rgb=(0.31, 0.36, 0.45)),
    "concrete": partial(_mottled, rgb=(0.55, 0.55, 0.53), grain=0.7, fine=0.04, broad=0.07),
    "tiles": partial(_tiles, rgb=(0.7, 0.69, 0.66), count=3),
    "carpet": partial(_mottled, rgb=(0.3, 0.33, 0.38), grain=0.8, fine=0.16, broad=0.04),
    "linoleum": partial(_mottled, rgb=(0.5, 0.55, 0.52), grain=2, fine=0.04, broad=0.03),
    "parquet": partial(
        _wood, light=(0.66, 0.53, 0.4), dark=(0.36, 0.26, 0.18), boards=10, joints=1
    ),
    "slate": partial(_tiles, rgb=(0.33, 0.34, 0.36), count=2),
    "terrazzo": partial(_chips, rgb=(0.68, 0.66, 0.62), count=6000, contrast=0.12),
}
