"""The Embodiment interface: what a robot senses and what it takes."""

import re
from collections.abc import Iterable
from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from rollyard.platform.core.config import Config
from rollyard.platform.core.observation import ArmState

type ChannelKind = Literal["tcp_pose", "tcp_delta", "joint", "gripper", "unknown"]
type Track = Literal["vector", "joints", "tcp", "gripper"]
type ActionMeaning = Literal["absolute", "delta"]

UNNAMED = "unnamed"  # the robot of a recording that names none
VIEW_NAME = r"^\w[\w.-]{0,63}$"  # a camera's name becomes that of a folder


class Channel(Config):
    """Some numbers of a robot's state or action that belong together."""

    name: str
    size: PositiveInt = 1
    kind: ChannelKind = "unknown"
    """A `tcp_pose` is a position, or with 7 numbers a position and a quaternion, w first."""
    arm: str = ""
    frame: str = ""
    unit: str = ""
    low: tuple[float, ...] | None = None
    high: tuple[float, ...] | None = None
    """The range of each number, if it has one."""
    meaning: ActionMeaning | None = None
    """Of an action: whether it is a place to go to or a move to make, if that is known."""
    commanded: bool = True
    """False for an action that nobody recorded, where the measured motion stands in."""
    track: Track = "vector"
    """The field of an `ArmState` that holds it. `vector` holds its channels end to end. The other
    three are for arms in Rollyard's own units and frames, which can follow waypoints."""

    @model_validator(mode="after")
    def _range_fits(self) -> Self:
        if any(end is not None and len(end) != self.size for end in (self.low, self.high)):
            raise ValueError(f"`low` and `high` of {self.name} must each hold {self.size} numbers")
        return self


class View(Config):
    """The pictures that one camera gives."""

    name: str = Field(pattern=VIEW_NAME)
    height: PositiveInt
    width: PositiveInt


class Camera(Config):
    """A view's calibration. The pinhole's frame has x right and y up, and it looks along -z."""

    name: str
    mount: Literal["base", "tcp"]
    """The frame that the camera is fixed to."""
    T_mount_camera: tuple[float, ...]
    fovy: float
    """Vertical field of view (rad)."""


class Embodiment(Config):
    name: str
    state: tuple[Channel, ...] = ()
    """What the robot senses of itself. Object positions do not belong here."""
    action: tuple[Channel, ...] = ()
    cameras: tuple[View, ...] = ()
    rate: PositiveFloat
    """Actions a second."""

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        for what in ("state", "action", "cameras"):
            names = [each.name for each in getattr(self, what)]
            if len(set(names)) < len(names):
                raise ValueError(f"give each entry of `{what}` a name of its own")
        return self

    @property
    def views(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.cameras)

    @property
    def pixels(self) -> int:
        """In one frame of all its cameras."""
        return sum(each.height * each.width for each in self.cameras)

    @property
    def side(self) -> int:
        """The longest of any of its pictures."""
        return max((max(each.height, each.width) for each in self.cameras), default=0)

    @property
    def state_size(self) -> int:
        """Of `vector` in a measured state."""
        return size_on(self.state, "vector")

    @property
    def action_size(self) -> int:
        """Of `vector` in a command. A robot with none follows waypoints."""
        return size_on(self.action, "vector")

    @property
    def joints(self) -> int:
        return size_on(self.state, "joints")

    @property
    def hands(self) -> int:
        """How many TCP poses it measures."""
        return sum(each.track == "tcp" for each in self.state)

    @property
    def stroke(self) -> float:
        """The widest opening of its hands (m), or 0 without any."""
        ends = (each.high[0] for each in self.state if each.track == "gripper" and each.high)
        return max(ends, default=0.0)

    @property
    def has_servos(self) -> bool:
        """Whether Sys0 gives it a set-point for each joint."""
        return bool(size_on(self.action, "joints"))

    @property
    def key(self) -> str:
        """Robots with one key share a model's inputs and outputs. One arm under Sys0 has none."""
        if self.has_servos and self.hands == 1:
            return ""
        name = re.sub(r"\W+", "_", self.name)
        arm = f"-arm{self.joints}" if self.hands else ""
        return f"{name}-{self.state_size}-{self.action_size}{arm}"

    def action_is(self, meaning: ActionMeaning) -> np.ndarray:
        """For each number of an action, whether it is known to have this meaning."""
        channels = [each for each in self.action if each.track == "vector"]
        known = ["delta" if each.kind == "tcp_delta" else each.meaning for each in channels]
        flags = np.array([each == meaning for each in known], bool)
        return flags.repeat([each.size for each in channels])

    def named_state(self, state: ArmState) -> dict[str, np.ndarray]:
        """A measured state's numbers, by channel."""
        named, used = {}, dict.fromkeys(("vector", "joints", "tcp", "gripper"), 0)
        for channel in self.state:
            start = used[channel.track]
            used[channel.track] += channel.size
            named[channel.name] = np.ravel(getattr(state, channel.track))[
                start : used[channel.track]
            ]
        return named

    def __str__(self) -> str:
        if not self.action_size:
            return f"the robot {self.name} (driven by poses)"
        sizes = f"{self.state_size} numbers of state, {self.action_size} of action"
        return f"the robot {self.name} ({sizes})"


def arm_channels(joints: int, stroke: float) -> tuple[Channel, ...]:
    """One arm with a parallel gripper, in Rollyard's own units and frames."""
    tcp = Channel(name="tcp", size=7, kind="tcp_pose", frame="base", unit="m", track="tcp")
    gripper = Channel(
        name="gripper", kind="gripper", unit="m", low=(0,), high=(stroke,), track="gripper"
    )
    if not joints:
        return tcp, gripper
    return (
        Channel(name="joints", size=joints, kind="joint", unit="rad", track="joints"),
        tcp,
        gripper,
    )


def size_on(channels: Iterable[Channel], track: Track) -> int:
    return sum(each.size for each in channels if each.track == track)
