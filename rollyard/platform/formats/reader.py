"""What every format's reader gives: a list of episodes, and each one as its source has it."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from rollyard.platform.core.case import Split
from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.mapping import CameraColumn, DataMapping, Format

type Develop = Callable[[np.ndarray], np.ndarray]  # a block of a source's frames to uint8 RGB

# The names that sources give to splits.
SPLITS: dict[str, Split] = {
    "train": "train",
    "test": "test",
    "dev": "dev",
    "val": "dev",
    "valid": "dev",
    "validation": "dev",
}

_BLOCK_BYTES = 32 << 20


@dataclass(frozen=True, slots=True)
class Place:
    """One episode, as it is known before it is read."""

    name: str
    frames: int
    stamp: str  # changes when its files do
    split: Split
    address: Any  # what its reader needs to find it


@dataclass(frozen=True)
class Contents:
    """A source, as it is known before any episode is read."""

    format: Format
    places: list[Place]
    columns: Mapping[str, tuple[int, ...]]  # the shape of a row of each
    cameras: Mapping[str, tuple[int, int]]  # height and width
    stated: DataMapping
    licence: str | None = None
    left_out: tuple[str, ...] = ()  # columns that hold no numbers, or repeat others
    # Files that could not even be listed, each with its fault.
    unreadable: Mapping[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    name: str | None = None  # of the data set, where its path does not give that


@dataclass(frozen=True)
class Footage:
    frames: np.ndarray  # uint8 [F, H, W, 3]
    times: np.ndarray | None = None  # [F] on the clock of the episode's `times`; else one a row


@dataclass(frozen=True)
class RawCamera:
    file: str
    read: Callable[[Develop], Footage]


@dataclass(frozen=True)
class RawEpisode:
    file: str
    columns: Mapping[str, np.ndarray]
    cameras: Mapping[str, RawCamera]
    times: np.ndarray | None = None  # s
    stated: DataMapping = field(default_factory=DataMapping)  # beyond what the whole source does
    instructions: tuple[tuple[int, str], ...] = ()  # each with its first row
    outcome: str = Outcome.UNJUDGED
    attachments: Mapping[str, str] = field(default_factory=dict)
    simulator: str = ""
    remainder: Callable[[], bytes] | None = None  # of an episode that Rollyard exported
    rows: int | None = None  # if its Place may have the number wrong
    lineage: str = ""  # shared by episodes that derive from one, and so belong in one split
    # Flaws that were worked around. Each follows the episode's name, and the same flaw always has
    # the same words. Reading a camera may add more.
    flaws: list[str] = field(default_factory=list)


class Reader(Protocol):
    """Small and picklable."""

    def contents(self) -> Contents: ...

    def open(self, place: Place, mapping: DataMapping) -> AbstractContextManager[RawEpisode]: ...


def picture_size(shape: tuple[int, ...]) -> tuple[int, int] | None:
    """Height and width, if rows of this shape are RGB or RGBA pictures."""
    if len(shape) != 3 or not {shape[0], shape[2]} & {3, 4}:
        return None
    size = shape[:2] if shape[2] in (3, 4) else shape[1:]
    return (size[0], size[1]) if min(size) >= 8 else None


def blocks_of(array: Any, rows: range, develop: Develop) -> Iterator[np.ndarray]:
    """Of a stored array of pictures, which in floats may be far larger than its result."""
    step = max(_BLOCK_BYTES // (int(np.prod(array.shape[1:])) * array.dtype.itemsize), 1)
    for start in rows[::step]:
        block = np.asarray(array[start : min(start + step, rows.stop)])
        yield develop((block if block.shape[-1] in (3, 4) else np.moveaxis(block, 1, -1))[..., :3])


_STATES = ("observation.state", "obs/state", "state", "observation/state", "observations/qpos")
_ACTIONS = ("action", "actions")
# robomimic's and UMI's, LIBERO's, Isaac Lab's, and those of diffusion_policy's real arm.
_PROPRIOCEPTION = re.compile(
    r"(obs/)?robot\d+_(eef_(pos|quat|rot_axis_angle)|gripper_(qpos|width))"
    r"|obs/(ee_pos|ee_ori|gripper_states|joint_states)|robot_(eef_pose|joint)"
    r"|obs/(joint_pos|eef_pos|eef_quat|gripper_pos)"
)
# Maps that are stored as pictures are, and that hold no colours.
_NOT_COLOUR = re.compile(
    r"(depth|disparity|distance_to|segment|(?<![a-z])(seg|masks?|normals?|xyz|flow)(?![a-z])"
    r"|point_?(cloud|map))(?!.*(rgb|colou?r))",
    re.IGNORECASE,
)
_DECORATION = re.compile(
    r"^(observation\.images\.|observations/images/|observation[./]|obs/(sensor_data/|image/)?)"
    r"|(?<=\w)(_image|/rgb)$"
)


def usual_columns(names: Collection[str]) -> DataMapping:
    state = [name for name in _STATES if name in names][:1]
    return DataMapping(
        state=state or sorted(filter(_PROPRIOCEPTION.fullmatch, names)),
        action=[name for name in _ACTIONS if name in names][:1],
    )


def shows_colours(key: str) -> bool:
    """By its name: depth and other maps are stored as pictures are."""
    return not _NOT_COLOUR.search(key)


def short_name(key: str) -> str:
    """Of a camera."""
    return re.sub(r"[^\w.-]|^[.-]", "_", _DECORATION.sub("", key))[:56] or "camera"


def named_cameras(keys: Iterable[str], colours_only: bool = True) -> dict[str, CameraColumn]:
    """Those that show colours, each under its short name, which becomes that of a folder."""
    cameras: dict[str, CameraColumn] = {}
    for key in (each for each in keys if shows_colours(each) or not colours_only):
        name = short_name(key)
        cameras[f"{name}_{len(cameras)}" if name in cameras else name] = CameraColumn(key=key)
    return cameras
