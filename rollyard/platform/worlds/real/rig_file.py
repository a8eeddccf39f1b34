"""A rig file: the arm, its gripper, its cameras and its limits."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from rollyard.platform.core.config import Config
from rollyard.platform.core.embodiment import Camera
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.scene import Gripper, Rig
from rollyard.platform.storage.location import Location, is_url, locate
from rollyard.platform.storage.user_files import load_config
from rollyard.platform.worlds.real.lens import Lens, read_camera_info

type View = Literal["wrist", "front", "side"]

_JITTER = 1.1  # frames are not spaced quite evenly
_LEAST_SKEW_LIMIT = 0.025  # s


def _unit_quaternion(pose: tuple[float, ...]) -> tuple[float, ...]:
    if len(pose) != 7 or abs((length := math.hypot(*pose[3:])) - 1) > 0.01:
        raise ValueError("write x, y, z in metres, then a quaternion w, x, y, z of length 1")
    if max(map(abs, pose[:3])) > 5:
        raise ValueError("write the position in metres")
    return (*pose[:3], *(round(each / length, 9) for each in pose[3:]))


_Pose = Annotated[tuple[float, ...], AfterValidator(_unit_quaternion)]
_Metres = Annotated[float, Field(ge=-1.5, le=1.5)]


class ArmSettings(Config):
    serial: str = Field(pattern=r"^[\w ]+-\w+$")
    """As on its label: Rizon4-123456."""
    model: Literal["Rizon4", "Rizon4s"] = "Rizon4"
    interfaces: tuple[str, ...] = ()
    """This machine's IPv4 addresses on which to look for the arm. By default, all."""
    tool: str
    """The gripper's name among the arm's tools."""
    T_flange_tcp: _Pose
    """What that tool must hold: z out of the hand, y along the fingers' travel."""
    table_height: _Metres = 0.0
    """Of the table's top in the arm's world frame (m). Rollyard's z = 0 is the table."""
    lead: float = Field(0.06, ge=0, le=0.2)
    """How early each set-point is sent, to make up for the arm's own smoothing (s)."""


class GripperSettings(Gripper):
    device: str
    """The gripper's name among the arm's devices."""
    speed: PositiveFloat = 0.1
    """m/s."""
    force: PositiveFloat = 20.0
    """N."""
    init_time: float = Field(0.0, ge=0, le=60)
    """For a gripper that does not initialise itself at power-on: how long that takes (s)."""

    @property
    def shape(self) -> Gripper:
        return Gripper(**self.model_dump(include=set(Gripper.model_fields)))


class CameraSettings(Config):
    serial: str
    width: PositiveInt = 640
    height: PositiveInt = 480
    fps: int = Field(30, ge=10)
    T_mount_optical: _Pose
    """In the TCP's frame for the wrist, else in the base's. Optical: x right, y down, z ahead."""
    fovy: float = Field(gt=0.1, lt=2.5)
    """Of the square that policies see (rad)."""
    calibration: Lens | str | None = None
    """A ROS camera_info file, in place of the camera's own intrinsics."""

    @field_validator("serial", mode="before")
    @classmethod
    def _is_text(cls, serial: Any) -> Any:
        if isinstance(serial, int) and len(str(serial)) != 12:
            raise ValueError("put the serial number in quotes, or YAML drops its leading zeros")
        return str(serial) if isinstance(serial, int) else serial


class Limits(Config):
    workspace_low: tuple[_Metres, _Metres, _Metres] = (0.25, -0.4, 0.0)
    """The box that the TCP stays in, in the base frame (m)."""
    workspace_high: tuple[_Metres, _Metres, _Metres] = (0.85, 0.4, 0.55)
    max_speed: float = Field(0.25, ge=0.05, le=1)
    """Of the TCP (m/s)."""
    max_turn_rate: float = Field(1.5, ge=0.2, le=3)
    """rad/s."""
    max_acceleration: float = Field(2.0, ge=0.5, le=5)
    """m/s²."""
    max_step: float = Field(0.08, ge=0.02, le=0.2)
    """From one set-point to the next, and from the TCP to its set-point (m)."""
    max_turn_step: float = Field(0.6, ge=0.1, le=1.5)
    """The same, as an angle (rad)."""
    contact_force: float = Field(30.0, gt=0, le=100)
    """The arm gives way to keep each component of a contact's force under this (N)."""
    contact_moment: float = Field(5.0, gt=0, le=30)
    """N·m."""
    max_force: float = Field(60.0, gt=0, le=150)
    """A greater force on the TCP stops the arm (N)."""
    plan_timeout: PositiveFloat = 1.0
    """From an observation to the arrival of its plan (s)."""
    camera_timeout: PositiveFloat = 0.3
    """The greatest age of a camera's newest frame (s)."""
    max_skew: PositiveFloat | None = None
    """Between the timestamps of one observation's views (s). By default, from the frame rates."""
    client_timeout: float = Field(0.5, ge=0.3)
    """The longest silence of the job that holds the rig, while the arm moves (s)."""
    lease_time: float = Field(10.0, ge=1)
    """After so long a silence, the rig goes to the next job (s)."""

    @model_validator(mode="after")
    def _are_ordered(self) -> Self:
        if any(a >= b for a, b in zip(self.workspace_low, self.workspace_high, strict=True)):
            raise ValueError("workspace_low must be below workspace_high on every axis")
        if self.contact_force >= self.max_force:
            raise ValueError("contact_force must be below max_force")
        if self.client_timeout > self.lease_time:
            raise ValueError("client_timeout must be at most lease_time")
        return self


class TwinFault(Config):
    kind: Literal["camera_frozen", "arm_fault", "emergency_stop", "disconnect", "push"]
    attempt: PositiveInt
    """Of the run, counted from 1."""
    after: float = Field(1.0, ge=0)
    """From the arm's first set-point in that attempt (s)."""


class TwinSettings(Config):
    faults: tuple[TwinFault, ...] = ()
    trace: str | None = None
    """A JSON Lines file on the rig's machine, for every command and the TCP at 50 Hz."""


class RigFile(Config):
    name: str = Field(pattern=r"^[A-Za-z0-9][\w.-]*$")
    arm: ArmSettings
    gripper: GripperSettings
    cameras: dict[View, CameraSettings]
    limits: Limits = Limits()
    twin: TwinSettings | None = None
    """If given, even as {}, a simulation stands in for every device."""

    @model_validator(mode="before")
    @classmethod
    def _bare_twin(cls, values: Any) -> Any:
        """A line `twin:` with nothing under it must never reach a real arm."""
        is_bare = isinstance(values, dict) and "twin" in values and values["twin"] in (None, True)
        return values | {"twin": {}} if is_bare else values

    @model_validator(mode="after")
    def _has_its_cameras(self) -> Self:
        if not {"wrist", "front"} <= self.cameras.keys():
            raise ValueError("`cameras` needs a wrist and a front; a side is optional")
        if len({each.serial for each in self.cameras.values()}) < len(self.cameras):
            raise ValueError("two cameras have one serial number")
        return self

    @property
    def env(self) -> str:
        """What its results are labelled with."""
        return f"{'twin' if self.twin else 'real'}:{self.name}"

    @property
    def max_skew(self) -> float:
        """Of n cameras that run freely, the closest frames are up to (n - 1) / n periods apart."""
        count, slowest = len(self.cameras), min(each.fps for each in self.cameras.values())
        unavoidable = (count - 1) / count / slowest
        return self.limits.max_skew or max(_JITTER * unavoidable, _LEAST_SKEW_LIMIT)

    @property
    def frozen(self) -> dict[str, Any]:
        """All that bears on a result."""
        return self.model_dump(mode="json", exclude={"twin": True, "arm": {"interfaces"}})

    def seen_as(self, views: tuple[str, ...], image_size: int) -> Rig:
        """The cameras as the pinholes that their images are resampled to."""
        settings = {str(name): each for name, each in self.cameras.items()}
        if missing := [name for name in views if name not in settings]:
            raise RollyardError(f"Rig {self.name} has no {missing[0]} camera. Use --views 2.")
        cameras = tuple(_pinhole(name, settings[name]) for name in views)
        return Rig(
            name=self.env, cameras=cameras, image_size=image_size, gripper=self.gripper.shape
        )


def _pinhole(name: str, camera: CameraSettings) -> Camera:
    *position, w, x, y, z = camera.T_mount_optical
    return Camera(
        name=name,
        mount="tcp" if name == "wrist" else "base",
        T_mount_camera=(*position, -x, w, z, -y),  # half a turn about its own x axis
        fovy=camera.fovy,
    )


def load_rig(file: Location) -> RigFile:
    """With its calibration files read, since the rig's machine may not have them."""
    rig = load_config(RigFile, file)
    cameras = {name: _calibrated(each, file) for name, each in rig.cameras.items()}
    return rig.model_copy(update={"cameras": cameras})


def _calibrated(camera: CameraSettings, rig: Location) -> CameraSettings:
    if not isinstance(name := camera.calibration, str):
        return camera
    file = locate(name) if is_url(name) or name.startswith(("/", "~")) else rig.parent / name
    lens = read_camera_info(file)
    if (lens.width, lens.height) != (camera.width, camera.height):
        raise RollyardError(
            f"{file} is for {lens.width} × {lens.height} pixels, and camera {camera.serial} is set "
            f"to {camera.width} × {camera.height}. Set its width and height, or calibrate again."
        )
    return camera.model_copy(update={"calibration": lens})
