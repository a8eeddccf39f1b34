"""How a foreign openpi server names its observations, and what its actions mean."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from rollyard.platform.core.config import Config

KEY_VARIABLE = "ROLLYARD_API_KEY"

type RotationForm = Literal["yaw", "rotation_vector", "euler", "quaternion", "quaternion_xyzw"]
type StatePart = (
    Literal["position", "joints", "gripper", "gripper_metres", "fingers"] | RotationForm
)


class Actions(Config):
    """A row is position then rotation, or seven joints; and then the gripper."""

    space: Literal["absolute", "delta", "joints", "joint_delta"]
    """Of the TCP in the base frame, or of the joints."""
    rotation: RotationForm | None = None
    """With none, rows hold no rotation and the tool keeps its own."""
    relative_to: Literal["previous", "observation"] = "previous"
    """What a delta is added to: the row before it, or the observed state."""
    position_scale: PositiveFloat = 1.0
    """Metres for one unit."""
    rotation_scale: PositiveFloat = 1.0
    """Radians for one unit, of angles and of joints."""
    open: float
    closed: float
    """The gripper's two ends, in the server's units."""
    spacing: PositiveFloat = 0.1
    """Between rows (s)."""
    rows: PositiveInt | None = None
    """Use only the first so many."""
    padded: bool = Field(False, exclude_if=lambda padded: not padded)
    """Rows go on after the gripper, with columns that mean nothing."""
    key: str = "actions"

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.open == self.closed:
            raise ValueError("`open` and `closed` must differ")
        if self.rotation and self.space.startswith("joint"):
            raise ValueError("joint actions hold no rotation; leave `rotation` out")
        return self


class MappingConfig(Config):
    """A key such as `images > top` stands for a map inside a map."""

    images: dict[str, Literal["wrist", "front", "side"]] = {}
    """The server's key for each view."""
    image_size: int | None = Field(None, ge=16, le=2048)
    channels_first: bool = False
    state: dict[str, tuple[StatePart, ...]] = {}
    """The server's keys, each with the parts that are joined to fill it."""
    prompt: str | None = "prompt"
    reset: str | None = None
    """A key that is true in a rollout's first observation, for a server with a memory."""
    actions: Actions
    done: str | None = None
    """A key of the reply that is true when the policy has finished."""
    complete_after: PositiveFloat = 12.0
    """The protocol has no `complete`, so it is said for the policy after this long (s)."""
    version: str | None = Field(None, exclude_if=lambda version: version is None)
    """The key of the server's metadata that changes whenever its model does, if not `digest`."""
    connections: int = Field(1, ge=1, le=64)
    """Requests in flight, or with `reset`, rollouts. openpi's own server takes one at a time."""
    retries: NonNegativeInt = 6
    key_variable: str = KEY_VARIABLE
    """The environment variable that holds the server's key, if it needs one."""
