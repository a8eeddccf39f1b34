"""What the columns of an outside data set mean: the mapping file, and what a source states."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    model_validator,
)

from rollyard.platform.core.case import Domain
from rollyard.platform.core.config import Config
from rollyard.platform.core.embodiment import VIEW_NAME, ActionMeaning

_SYNC_TOLERANCE = 0.05  # s: half a control period
_ROUNDING = 0.001  # s


def _unit_quaternion(pose: tuple[float, ...]) -> tuple[float, ...]:
    if len(pose) != 7 or abs(sum(each**2 for each in pose[3:]) - 1) > 0.02:
        raise ValueError("write x, y, z in metres and a unit quaternion: [0, 0, 0, 1, 0, 0, 0]")
    return pose


# A key names a column, or some of its numbers: `state`, `state[6]` or `state[0:3]`.
Keys = Annotated[tuple[str, ...], BeforeValidator(lambda x: [x] if isinstance(x, str) else x)]
Pose = Annotated[tuple[float, ...], AfterValidator(_unit_quaternion)]


class Clock(Config):
    key: str
    unit: Literal["s", "ms", "us", "ns"]


class CameraColumn(Config):
    key: str
    times: Clock | None = None
    """When each frame was taken, on the clock of `time`."""
    offset: float = 0.0
    """Added to the frames' times (s). A camera that lags has a negative one."""
    white: PositiveFloat | None = None
    """The value of full brightness, for pixels that are not whole numbers up to 255."""
    order: Literal["rgb", "bgr"] = "rgb"
    upside_down: bool = False


class Position(Config):
    key: str
    unit: Literal["m", "cm", "mm"]


class Angles(Config):
    key: str
    unit: Literal["rad", "deg"]


class Attitude(Config):
    key: str
    form: Literal["quat_wxyz", "quat_xyzw", "matrix", "rotvec", "euler_xyz"]
    """`matrix` is by rows, and `euler_xyz` turns about the fixed axes: roll, pitch, yaw."""
    unit: Literal["rad", "deg"] | None = None

    @model_validator(mode="after")
    def _has_its_unit(self) -> Self:
        if self.form in ("rotvec", "euler_xyz") and not self.unit:
            raise ValueError(f"{self.form} needs `unit: rad` or `unit: deg`")
        return self


class Opening(Config):
    key: str
    closed: float
    open: float
    """The column's values with the fingers together, and at their widest."""

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.closed == self.open:
            raise ValueError("`closed` and `open` must differ")
        return self


class Commanded(Config):
    """Absolute set-points. What is left out is taken from the measured motion."""

    position: Position | None = None
    rotation: Attitude | None = None
    opening: Opening | None = None
    joints: Angles | None = None


class ArmColumns(Config):
    position: Position
    rotation: Attitude
    opening: Opening
    joints: Angles | None = None
    stroke: float = Field(gt=0, le=0.5)
    """The gripper's widest opening (m)."""
    T_base_frame: Pose
    """Where the frame that the poses are given in lies, in the robot's base frame."""
    T_tool_tcp: Pose
    """Where the TCP lies on the posed tool: z out of the hand, y along the fingers' travel."""
    commanded: Commanded = Commanded()


class DataMapping(Config):
    """Nothing here has a default that would be a guess."""

    robot: str | None = None
    """Data sets with one robot name and equal sizes share a world model's inputs."""
    domain: Domain | None = None
    fps: float | None = Field(None, ge=1, le=1000)
    time: Clock | None = None
    sync_tolerance: PositiveFloat | None = None
    """How far a row may be from a camera's nearest frame (s)."""
    delay: NonNegativeFloat | None = None
    """From an observation to the start of the action that answers it (s)."""

    instruction: str | None = None
    outcome: Literal["success", "failed"] | None = None
    """Of every episode."""
    success: str | None = None
    """A column that is above 0 in the last frame of a success."""

    cameras: dict[Annotated[str, Field(pattern=VIEW_NAME)], CameraColumn] = {}
    reference: str | None = Field(None, exclude_if=lambda key: not key)
    """A camera that shows the goal's reference picture, and is black where there is none."""
    names: dict[str, tuple[str, ...]] = Field({}, exclude_if=lambda names: not names)
    """Of the numbers in a column, such as its motors."""
    state: Keys = ()
    action: Keys = ()
    action_meaning: ActionMeaning | None = None
    action_precedes_frame: bool = False
    """A row's action led to that row's frame. Usually it follows the frame."""
    arm: ArmColumns | None = None
    absent_chunks_are_empty: bool = False
    """A Zarr writer left out chunks that hold only the fill value."""

    def under(self, given: "DataMapping") -> Self:
        """With each key that `given` sets in place of its own."""
        return self.model_copy(update={k: getattr(given, k) for k in given.model_fields_set})

    @property
    def tolerance(self) -> float:
        usual = max(_SYNC_TOLERANCE, 0.5 / (self.fps or 10))
        return (self.sync_tolerance or usual) + _ROUNDING

    @property
    def column_keys(self) -> list[str]:
        clocks = (self.time, *(each.times for each in self.cameras.values()))
        parts = [*clocks]
        if arm := self.arm:
            names = Commanded.model_fields
            parts += [getattr(side, name) for side in (arm, arm.commanded) for name in names]
        keys = [*self.state, *self.action, *(each.key for each in parts if each)]
        return keys + ([self.success] if self.success else [])


type Format = Literal[
    "lerobot", "robomimic", "libero", "zarr", "aloha", "maniskill", "rlds", "arrays"
]

UNKNOWN_LICENCE = "unknown"


class Imported(Config):
    source: str
    licence: str
    format: Format
    episode: str
    """Its name in the source."""
    mapping: DataMapping
