"""What Sys1 is asked: blocks of context, questions, and the form of the reply."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from PIL import Image
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PositiveFloat
from pydantic.dataclasses import dataclass

from rollyard.platform.core.embodiment import Camera
from rollyard.platform.core.policy import HORIZON, Status

PICTURE = "picture"  # the view id of an image that no camera of the robot took

_CHECKED = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False, extra="forbid")


def _rgb(image: Any) -> np.ndarray:
    pixels = np.asarray(image.convert("RGB") if isinstance(image, Image.Image) else image)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise ValueError(
            f"give a PIL image or uint8 RGB [H, W, 3], not {pixels.dtype} {list(pixels.shape)}"
        )
    return pixels


def _pose(pose: tuple[float, ...]) -> tuple[float, ...]:
    if len(pose) != 7 or abs(sum(each**2 for each in pose[3:]) - 1) > 0.01:
        raise ValueError("give x, y, z and a unit quaternion w, x, y, z")
    if max(map(abs, pose[:3])) > 5:
        raise ValueError("give the position in metres")
    return pose


def _box(box: tuple[float, ...]) -> tuple[float, ...]:
    if len(box) != 4 or not (0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1):
        raise ValueError("give left, top, right and bottom as fractions of the image")
    return box


type _Arm = Annotated[tuple[float, ...], Field(min_length=5, max_length=5)]


@dataclass(frozen=True, kw_only=True, config=_CHECKED)
class _Block:
    timestamp: float = 0.0  # s, on the clock of the request's other blocks
    source: str = "user"


@dataclass(frozen=True, kw_only=True, config=_CHECKED)
class _SpatialBlock(_Block):
    frame: Literal["base"] = "base"
    units: Literal["m"] = "m"


@dataclass(frozen=True, config=_CHECKED)
class TextBlock(_Block):
    """The latest `task` is the goal. An `analysis` comes from Sys2, and is only a hypothesis."""

    type: ClassVar[str] = "text"

    text: str
    role: Literal["task", "constraint", "note", "failure", "analysis"] = "task"


@dataclass(frozen=True, config=_CHECKED)
class ImageBlock(_Block):
    """A current view, or a picture that the task points to. Only G1 and G2 read `camera`."""

    type: ClassVar[str] = "image"

    image: Annotated[np.ndarray, BeforeValidator(_rgb)]
    view_id: str = PICTURE
    role: Literal["view", "reference"] = "view"
    camera: Camera | None = None


@dataclass(frozen=True, config=_CHECKED)
class StateBlock(_SpatialBlock):
    """The measured `T_base_tcp`, and the gripper's measured and commanded openings."""

    type: ClassVar[str] = "state"

    tcp: Annotated[tuple[float, ...], AfterValidator(_pose)]
    gripper: Annotated[float, Field(ge=-0.05, le=0.5)]
    commanded_gripper: Annotated[float, Field(ge=0, le=0.5)]
    role: Literal["body"] = "body"


@dataclass(frozen=True, config=_CHECKED)
class TransitionBlock(_SpatialBlock):
    """One earlier round. Each arm state is x, y, z, yaw and the gripper's opening."""

    type: ClassVar[str] = "transition"

    state: _Arm
    requested: _Arm | None  # where the plan ended, if there was one
    executed: _Arm  # the last set-point
    result: _Arm
    role: Literal["history", "failure"] = "history"


@dataclass(frozen=True, config=_CHECKED)
class ChannelBlock(_Block):
    """The state of any robot: the numbers of its embodiment's state channels, end to end."""

    type: ClassVar[str] = "channels"
    state: tuple[float, ...]
    robot: str = ""  # its name, for a model that has learned several
    role: Literal["channels"] = "channels"


type Block = TextBlock | ImageBlock | StateBlock | ChannelBlock | TransitionBlock


@dataclass(frozen=True, config=_CHECKED)
class Region:
    """A candidate that is part of a view: left, top, right and bottom, from 0 to 1."""

    box: Annotated[tuple[float, ...], AfterValidator(_box)]
    view_id: str = PICTURE


@dataclass(frozen=True, config=_CHECKED)
class ObjectRecord:
    """A candidate that is a known object, with its position in the base frame (m) if known."""

    description: str
    position: tuple[float, float, float] | None = None


type Candidate = str | Region | ObjectRecord


@dataclass(frozen=True, config=_CHECKED)
class Question:
    text: str
    candidates: Annotated[tuple[Candidate, ...], Field(min_length=1)]


@dataclass(frozen=True, config=_CHECKED)
class OutputSchema:
    trajectory: bool = True  # without it, the reply holds answers alone
    horizon: Annotated[int, Field(ge=1, le=HORIZON)] = HORIZON
    end_effectors: tuple[Literal["tcp"]] = ("tcp",)
    frame: Literal["base"] = "base"
    units: Literal["m"] = "m"
    stroke: PositiveFloat = 0.1  # the opening of an open gripper


@dataclass(frozen=True, config=_CHECKED)
class Sys1Request:
    context: tuple[Block, ...]
    questions: tuple[Question, ...] = ()
    schema: OutputSchema = Field(default_factory=OutputSchema)
    targets: tuple[Candidate, ...] = ()  # what `target_ref` chooses from
    version: int = 0  # of the goal; the reply repeats it
    delay: Annotated[float, Field(ge=0)] = 0.0  # s from the observation to the plan's start


STATUS = Question("What is the status?", tuple(each.value for each in Status))
WHICH_TARGET = "Which of these is the target?"
