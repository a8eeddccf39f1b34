"""Clutter: a lab's equipment, in greys. None of it is a thing that a task asks for."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import mujoco
import numpy as np

type _Triple = tuple[float, float, float]

BLACK, STEEL, WHITE = (0.09, 0.09, 0.1), (0.66, 0.67, 0.69), (0.9, 0.9, 0.88)
_SCREEN, _INK = (0.12, 0.15, 0.19), (0.5, 0.52, 0.55)


@dataclass(frozen=True)
class Piece:
    """One geom of a prop, which stands on z = 0 and faces +x."""

    kind: mujoco.mjtGeom
    size: _Triple
    position: _Triple
    rgb: _Triple | None = None  # None for the prop's own paint
    pitch: float = 0.0
    yaw: float = 0.0


def _box(size: _Triple, at: _Triple, rgb: _Triple | None = None, **turn: float) -> Piece:
    return Piece(mujoco.mjtGeom.mjGEOM_BOX, size, at, rgb, **turn)


def _rod(radius: float, half: float, at: _Triple, rgb: _Triple | None, **turn: float) -> Piece:
    return Piece(mujoco.mjtGeom.mjGEOM_CYLINDER, (radius, half, 0), at, rgb, **turn)


def _knob(radius: float, at: _Triple, rgb: _Triple = BLACK) -> Piece:
    return _rod(radius, 0.006, at, rgb, pitch=np.pi / 2)


def _wire(points: np.ndarray, radius: float, rgb: _Triple | None) -> list[Piece]:
    """Through `points` on the table."""
    pieces = []
    for (x, y), (dx, dy) in zip(points[:-1], np.diff(points, axis=0), strict=True):
        half, at = np.hypot(dx, dy) / 2 + radius / 3, (x + dx / 2, y + dy / 2, radius)
        pieces.append(_rod(radius, half, at, rgb, pitch=np.pi / 2, yaw=np.arctan2(dy, dx)))
    return pieces


def _keys(x: float, z: float, columns: int) -> list[Piece]:
    """Rows of keys, with the gaps between columns drawn across them."""
    half = 0.0105 * columns
    rows = [_box((0.008, half, 0.002), (x + 0.02 * row, 0, z), BLACK) for row in range(5)]
    across = np.linspace(-half, half, columns + 1)[1:-1]
    return rows + [_box((0.049, 0.0015, 0.0023), (x + 0.04, y, z)) for y in across]


def _laptop() -> list[Piece]:
    return [
        _box((0.1, 0.145, 0.006), (0.01, 0, 0.006)),
        *_keys(-0.065, 0.012, 12),
        _box((0.025, 0.04, 0.0005), (0.072, 0, 0.012), _INK),
        _box((0.003, 0.145, 0.095), (-0.113, 0, 0.103), pitch=-0.25),
        _box((0.001, 0.137, 0.085), (-0.11, 0, 0.105), _SCREEN, pitch=-0.25),
    ]


def _keyboard() -> list[Piece]:
    return [_box((0.06, 0.17, 0.007), (0, 0, 0.007)), *_keys(-0.04, 0.015, 15)]


def _papers() -> list[Piece]:
    lengths = (0.04, 0.08, 0.075, 0.08, 0.05, 0.08, 0.07, 0.03)
    return [
        _box((0.135, 0.1, 0.0004), (0, 0, 0.0004), (0.82, 0.82, 0.8), yaw=0.2),
        _box((0.135, 0.1, 0.0004), (0, 0, 0.0014), WHITE),
        *(
            _box((0.002, half, 0.0002), (0.025 * line - 0.1, half - 0.08, 0.002), _INK)
            for line, half in enumerate(lengths)
        ),
    ]


def _clipboard() -> list[Piece]:
    board = _box((0.15, 0.11, 0.0003), (0, 0, 0.0003), (0.33, 0.29, 0.25))
    return [board, *_papers()[1:], _box((0.012, 0.045, 0.005), (-0.132, 0, 0.007), STEEL)]


def _power_strip() -> list[Piece]:
    along = np.linspace(0, 1, 8)
    lead = np.stack([-0.13 * along**1.5, 0.13 + 0.05 * np.sin(4 * along)], axis=1)
    sockets = [_rod(0.018, 0.001, (0, y, 0.032), _INK) for y in np.linspace(-0.1, 0.1, 5)]
    plug = _rod(0.017, 0.014, (0, 0.05, 0.045), BLACK)
    return [_box((0.027, 0.135, 0.016), (0, 0, 0.016)), *sockets, plug, *_wire(lead, 0.004, BLACK)]


def _cable() -> list[Piece]:
    turn = np.linspace(0, 12, 30)
    radius = 0.075 + 0.004 * turn + 0.008 * np.sin(1.6 * turn)
    return _wire(np.stack([0.8 * radius * np.cos(turn), radius * np.sin(turn)], 1), 0.004, BLACK)


def _oscilloscope() -> list[Piece]:
    knobs = [_knob(0.008, (0.062, y, z)) for y, z in product((0.05, 0.085, 0.12), (0.075, 0.115))]
    return [
        _box((0.06, 0.145, 0.07), (0, 0, 0.075)),
        _box((0.001, 0.075, 0.048), (0.06, -0.055, 0.085), _SCREEN),
        _box((0.001, 0.07, 0.001), (0.061, -0.055, 0.085), _INK),
        *knobs,
        *(_knob(0.006, (0.063, y, 0.028), STEEL) for y in (0.04, 0.08, 0.12)),
    ]


def _power_supply() -> list[Piece]:
    vents = [_box((0.004, 0.045, 0.0005), (x, 0, 0.13), BLACK) for x in np.arange(-0.08, 0, 0.016)]
    return [
        _box((0.11, 0.07, 0.063), (0, 0, 0.067)),
        _box((0.001, 0.05, 0.018), (0.11, 0, 0.1), _SCREEN),
        *(_knob(0.012, (0.113, y, 0.058)) for y in (-0.03, 0.03)),
        *(_knob(0.005, (0.113, y, 0.022), STEEL) for y in (-0.04, 0, 0.04)),
        *vents,
    ]


def _computer() -> list[Piece]:
    fins = [_box((0.09, 0.002, 0.008), (0, y, 0.066)) for y in np.linspace(-0.11, 0.11, 12)]
    ports = [_box((0.001, 0.009, 0.005), (0.09, y, 0.028), BLACK) for y in (-0.08, -0.05, -0.02)]
    return [
        _box((0.09, 0.12, 0.03), (0, 0, 0.03)),
        *fins,
        *ports,
        _knob(0.008, (0.087, 0.08, 0.03)),
    ]


def _monitor() -> list[Piece]:
    return [
        _box((0.07, 0.1, 0.004), (0, 0, 0.004)),
        _box((0.008, 0.022, 0.08), (-0.02, 0, 0.08)),
        _box((0.009, 0.19, 0.11), (0, 0, 0.17), BLACK),
        _box((0.001, 0.18, 0.1), (0.009, 0, 0.172), _SCREEN),
    ]


def _binders() -> list[Piece]:
    return [
        piece
        for x, y, rgb in ((0, -0.056, None), (0.01, 0, BLACK), (-0.006, 0.056, None))
        for piece in (
            _box((0.11, 0.026, 0.135), (x, y, 0.135), rgb),
            _box((0.001, 0.017, 0.055), (x + 0.11, y, 0.18), WHITE),
            _knob(0.011, (x + 0.105, y, 0.05), STEEL),
        )
    ]


def _pendant() -> list[Piece]:
    grips = [_rod(0.022, 0.085, (0, y, 0.022), BLACK, pitch=np.pi / 2) for y in (-0.13, 0.13)]
    screen = _box((0.068, 0.098, 0.001), (0, 0, 0.032), _SCREEN)
    return [_box((0.085, 0.125, 0.016), (0, 0, 0.016)), screen, *grips]


def _router() -> list[Piece]:
    aerials = [_rod(0.004, 0.07, (-0.075, y, 0.085), BLACK, pitch=-0.15) for y in (-0.09, 0, 0.09)]
    lamps = [_box((0.001, 0.004, 0.002), (0.07, y, 0.02), WHITE) for y in np.arange(0, 0.1, 0.02)]
    return [_box((0.07, 0.115, 0.016), (0, 0, 0.016)), *aerials, *lamps]


def _extrusions() -> list[Piece]:
    return [
        piece
        for x, half in ((-0.035, 0.17), (0, 0.14), (0.04, 0.16))
        for piece in (
            _box((0.015, half, 0.015), (x, 0, 0.015), STEEL),
            _box((0.003, half + 0.0005, 0.003), (x, 0, 0.0275), BLACK),
            _box((0.003, half + 0.0005, 0.003), (x + 0.0125, 0, 0.015), BLACK),
        )
    ]


_MAKERS = {
    "laptop": _laptop,
    "keyboard": _keyboard,
    "papers": _papers,
    "clipboard": _clipboard,
    "power_strip": _power_strip,
    "cable": _cable,
    "oscilloscope": _oscilloscope,
    "power_supply": _power_supply,
    "computer": _computer,
    "monitor": _monitor,
    "binders": _binders,
    "pendant": _pendant,
    "router": _router,
    "extrusions": _extrusions,
}


@cache
def pieces_of(kind: str) -> tuple[Piece, ...]:
    return tuple(_MAKERS[kind]())


def turn_of(piece: Piece) -> np.ndarray:
    """Its orientation in the prop's frame, as a quaternion."""
    quaternion = np.empty(4)
    mujoco.mju_euler2Quat(quaternion, (piece.yaw, piece.pitch, 0), "zyx")
    return quaternion


@cache
def bounds_of(kind: str) -> tuple[np.ndarray, np.ndarray]:
    """The low and high corners of a box that holds the prop."""
    corners, matrix = [], np.empty(9)
    for piece in pieces_of(kind):
        x, y, _ = piece.size
        size = piece.size if piece.kind == mujoco.mjtGeom.mjGEOM_BOX else (x, x, y)
        mujoco.mju_quat2Mat(matrix, turn_of(piece))
        half = np.abs(matrix.reshape(3, 3)) @ size
        corners += [piece.position - half, piece.position + half]
    return np.min(corners, axis=0), np.max(corners, axis=0)
