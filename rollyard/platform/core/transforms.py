"""Small steps from one set of named channels to another, and the chain that joins them.

Import mappings, policy mappings and training all convert through these. Every array may have
leading axes, and holds a channel's numbers along its last.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

type Channels = Mapping[str, np.ndarray]
type RotationForm = Literal["quat_wxyz", "quat_xyzw", "matrix", "rotvec", "euler_xyz", "six"]

ROTATION_SIZES: dict[RotationForm, int] = {
    "quat_wxyz": 4,
    "quat_xyzw": 4,
    "matrix": 9,  # by rows
    "rotvec": 3,
    "euler_xyz": 3,  # about the fixed axes
    "six": 6,  # a matrix's first two rows, which never jump as the rotation turns
}


class Transform(Protocol):
    def __call__(self, channels: Channels) -> Channels:
        """The channels that it adds or replaces."""


@dataclass(frozen=True)
class Chain:
    steps: Sequence[Transform]

    def __call__(self, channels: Channels) -> dict[str, np.ndarray]:
        """All the channels, after every step in turn."""
        changed = dict(channels)
        for step in self.steps:
            changed.update(step(changed))
        return changed


@dataclass(frozen=True)
class Take:
    """Some of a channel's numbers, as a channel of their own."""

    source: str
    name: str
    start: int = 0
    stop: int | None = None

    def __call__(self, channels: Channels) -> Channels:
        return {self.name: channels[self.source][..., self.start : self.stop]}


@dataclass(frozen=True)
class Join:
    sources: Sequence[str]
    name: str

    def __call__(self, channels: Channels) -> Channels:
        return {self.name: np.concatenate([channels[each] for each in self.sources], axis=-1)}


@dataclass(frozen=True)
class Rescale:
    """A change of unit: `(value - zero) * factor + offset`."""

    name: str
    factor: float | np.ndarray
    zero: float | np.ndarray = 0.0
    offset: float | np.ndarray = 0.0

    def __call__(self, channels: Channels) -> Channels:
        return {self.name: (channels[self.name] - self.zero) * self.factor + self.offset}


@dataclass(frozen=True)
class Reform:
    """A rotation in another form. Angles are in radians."""

    name: str
    source: RotationForm
    target: RotationForm = "quat_wxyz"
    # A quaternion. A rotation has several numbers in most forms, and those that go on smoothly from
    # this one's are given. Otherwise they jump at half a turn, which is where a downward hand is.
    around: tuple[float, ...] | None = None

    def __call__(self, channels: Channels) -> Channels:
        values = np.asarray(channels[self.name], float)
        turns = _rotations(values.reshape(-1, values.shape[-1]), self.source)
        rows = (
            _numbers_around(turns, self.target, self.around)
            if self.around
            else _numbers(turns, self.target)
        )
        return {self.name: rows.reshape(*values.shape[:-1], ROTATION_SIZES[self.target])}


@dataclass(frozen=True)
class Shift:
    """Adds another channel, which makes a delta absolute; with a `sign` of -1, the reverse."""

    name: str
    origin: str
    sign: int = 1

    def __call__(self, channels: Channels) -> Channels:
        return {self.name: channels[self.name] + self.sign * channels[self.origin]}


@dataclass(frozen=True)
class Accumulate:
    """Deltas `[..., H, N]`, each from the row before it, as deltas from the start."""

    name: str

    def __call__(self, channels: Channels) -> Channels:
        return {self.name: channels[self.name].cumsum(axis=-2)}


@dataclass(frozen=True)
class Turn:
    """Quaternions `[H, 4]` that turn about the fixed axes, as the attitudes that they lead to."""

    name: str
    origin: str
    adds_up: bool = False  # each turns the row before it, and only the first turns `origin`

    def __call__(self, channels: Channels) -> Channels:
        start, attitudes = _rotations(channels[self.origin], "quat_wxyz"), list[Rotation]()
        for turn in _rotations(channels[self.name], "quat_wxyz"):
            attitudes.append(turn * (attitudes[-1] if attitudes and self.adds_up else start))
        return {self.name: _numbers(Rotation.concatenate(attitudes), "quat_wxyz")}


@dataclass(frozen=True)
class Letterbox:
    """One picture in a square, with its shape kept and black on two sides."""

    name: str
    size: int

    def __call__(self, channels: Channels) -> Channels:
        picture = channels[self.name]
        shrink = max(picture.shape[:2]) / self.size
        height, width = (int(side / shrink) for side in picture.shape[:2])
        spare = [((self.size - x) // 2, (self.size - x + 1) // 2) for x in (height, width)]
        return {self.name: np.pad(resized(picture, (height, width)), [*spare, (0, 0)])}


def resized(pictures: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """uint8 `[..., H, W, 3]` at this height and width."""
    if pictures.shape[-3:-1] == size:
        return pictures
    images = map(Image.fromarray, pictures.reshape(-1, *pictures.shape[-3:]))
    changed = [np.asarray(each.resize(size[::-1], Image.Resampling.BILINEAR)) for each in images]
    return np.array(changed, np.uint8).reshape(*pictures.shape[:-3], *size, 3)


def _rotations(rows: np.ndarray, form: RotationForm) -> Rotation:
    match form:
        case "rotvec":
            return Rotation.from_rotvec(rows)
        case "euler_xyz":
            return Rotation.from_euler("xyz", rows)
        case "matrix":
            return Rotation.from_matrix(rows.reshape(-1, 3, 3))
        case "six":
            first, third = rows[:, :3], np.cross(rows[:, :3], rows[:, 3:])
            axes = np.stack([first, np.cross(third, first), third], axis=1)
            return Rotation.from_matrix(axes / np.linalg.norm(axes, axis=2, keepdims=True))
    return Rotation.from_quat(rows, scalar_first=form == "quat_wxyz")


def _numbers_around(turns: Rotation, form: RotationForm, around: tuple[float, ...]) -> np.ndarray:
    quaternions = _numbers(turns, "quat_wxyz")
    quaternions[quaternions @ around < 0] *= -1
    match form:
        case "quat_wxyz":
            return quaternions
        case "quat_xyzw":
            return np.roll(quaternions, -1, axis=1)
        case "rotvec":  # by an angle of up to a whole turn, as robosuite's `quat2axisangle` gives
            sines = np.linalg.norm(quaternions[:, 1:], axis=1, keepdims=True)
            angles = 2 * np.arctan2(sines, quaternions[:, :1])
            return quaternions[:, 1:] * angles / sines.clip(min=1e-12)
        case "euler_xyz":
            middle = _numbers(_rotations(np.array([around]), "quat_wxyz"), form)
            return middle + (_numbers(turns, form) - middle + np.pi) % (2 * np.pi) - np.pi
    return _numbers(turns, form)


def _numbers(turns: Rotation, form: RotationForm) -> np.ndarray:
    match form:
        case "rotvec":
            return turns.as_rotvec()
        case "euler_xyz":
            return turns.as_euler("xyz", suppress_warnings=True)
        case "matrix":
            return turns.as_matrix()
        case "six":
            return turns.as_matrix()[:, :2]
    return turns.as_quat(scalar_first=form == "quat_wxyz")
