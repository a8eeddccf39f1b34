"""An arm's poses in Rollyard's units and frames, from the columns that a mapping describes."""

from collections.abc import Mapping

import numpy as np

from rollyard.platform.core.episode import ArmTrack
from rollyard.platform.core.geometry.pose import compose
from rollyard.platform.core.mapping import Angles, ArmColumns, Attitude, Opening, Position
from rollyard.platform.core.transforms import ROTATION_SIZES, Chain, Reform, Rescale, Transform
from rollyard.platform.formats.columns import select
from rollyard.platform.formats.files.bad_data import BadValues

type Columns = Mapping[str, np.ndarray]

IDENTITY = (0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0)

_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
_RADIANS = {"rad": 1.0, "deg": np.pi / 180}
_TURNS = 8 * np.pi  # rad: four turns, which leaves room for a wrist without end stops
_REACH = 3.0  # m: no arm's hand is further from its base


def led_to(commands: np.ndarray, start: np.ndarray, precede: bool) -> np.ndarray:
    """For each frame, the command that led to it."""
    return commands if precede else np.concatenate([start[:1], commands[:-1]])


def arm_tracks(columns: Columns, arm: ArmColumns, precede: bool) -> tuple[ArmTrack, ArmTrack]:
    """Measured and executed. Where there is no command, it is taken to have been met exactly."""
    sides: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    for name, read in (
        ("position", _position),
        ("rotation", _attitude),
        ("opening", lambda columns, opening: _share(columns, opening, arm.stroke)),
        ("joints", _joints),
    ):
        own, asked = getattr(arm, name), getattr(arm.commanded, name)
        measured = read(columns, own) if own else np.empty((len(sides["position"][0]), 0))
        executed = led_to(read(columns, asked), measured, precede) if own and asked else measured
        sides[name] = measured, executed

    tracks = []
    for position, attitude, opening, joints in zip(*sides.values(), strict=True):
        tcp = np.column_stack([position, attitude])
        if (arm.T_base_frame, arm.T_tool_tcp) != (IDENTITY, IDENTITY):
            tcp = compose(compose(arm.T_base_frame, tcp), arm.T_tool_tcp)
        if (reach := np.abs(tcp[:, :3]).max()) > _REACH:
            raise BadValues(
                f"puts the hand {reach:.3g} m from the base. In the mapping, correct the unit of "
                "arm.position, or arm.T_base_frame."
            )
        tracks.append(ArmTrack(joints, tcp[:, None], opening))
    return tracks[0], tracks[1]


def _position(columns: Columns, position: Position) -> np.ndarray:
    return select(columns, position.key, 3).astype(float) * _METRES[position.unit]


def _joints(columns: Columns, joints: Angles) -> np.ndarray:
    angles = select(columns, joints.key).astype(float)
    if joints.unit == "rad" and (most := np.abs(angles).max()) > _TURNS:
        raise BadValues(
            f"has joints at up to {most:.4g} rad in '{joints.key}'. If those are degrees, give "
            "them `unit: deg` in the mapping."
        )
    return np.radians(angles) if joints.unit == "deg" else angles


def _share(columns: Columns, opening: Opening, stroke: float) -> np.ndarray:
    scale = stroke / (opening.open - opening.closed)
    values = select(columns, opening.key, 1).astype(float)
    widths = (values - opening.closed) * scale
    if np.abs(widths - stroke / 2).max() > stroke:
        raise BadValues(
            f"has '{opening.key}' from {values.min():g} to {values.max():g}. In the mapping, "
            "correct its `closed` and `open`."
        )
    return widths


def _attitude(columns: Columns, attitude: Attitude) -> np.ndarray:
    """`[T, 4]`, w first."""
    rows = select(columns, attitude.key, ROTATION_SIZES[attitude.form]).astype(float)
    if attitude.form == "matrix":
        is_fit = np.abs(np.linalg.det(rows.reshape(-1, 3, 3)) - 1).max() <= 0.02
    else:
        is_fit = len(rows.T) == 3 or np.abs(np.linalg.norm(rows, axis=1) - 1).max() <= 0.01
    if not is_fit:
        raise BadValues(
            f"has rows in '{attitude.key}' that are no {attitude.form}. In the mapping, correct "
            "its key or its form."
        )
    if attitude.form.startswith("quat"):  # unchanged to the last bit, as an export must come back
        return np.roll(rows, attitude.form == "quat_xyzw", axis=1)
    steps: list[Transform] = [
        Rescale(attitude.key, _RADIANS[attitude.unit or "rad"]),
        Reform(attitude.key, attitude.form),
    ]
    return Chain(steps)({attitude.key: rows})[attitude.key]
