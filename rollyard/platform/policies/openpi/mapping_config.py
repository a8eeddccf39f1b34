"""How a foreign openpi server names its observations, and what its actions mean."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self, get_args

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from rollyard.platform.core.config import Config
from rollyard.platform.core.errors import unknown_name
from rollyard.platform.core.scene import VIEWS
from rollyard.platform.storage.location import Location, locate

KEY_VARIABLE = "ROLLYARD_API_KEY"

type RotationForm = Literal["yaw", "rotation_vector", "euler", "quaternion", "quaternion_xyzw"]
ARM_PARTS = (
    *("position", "joints", "gripper", "gripper_metres", "fingers"),
    *get_args(RotationForm.__value__),
)
_READY = Path(__file__).parent / "mappings"


def mapping_file(name: str) -> Location:
    """`libero`, `aloha` and `droid` come with Rollyard."""
    ready = _READY / f"{name}.yaml"
    return (
        ready if name.isalpha() and ready.is_file() and not Path(name).is_file() else locate(name)
    )


class Actions(Config):
    """A row is position then rotation, or seven joints; and then the gripper."""

    space: Literal["absolute", "delta", "joints", "joint_delta", "native"]
    """Of the TCP in the base frame, or of the joints. `native` is an environment's own action."""
    rotation: RotationForm | None = None
    """With none, rows hold no rotation and the tool keeps its own."""
    relative_to: Literal["previous", "observation"] = "previous"
    """What a delta is added to: the row before it, or the observed state."""
    position_scale: PositiveFloat = 1.0
    """Metres for one unit."""
    rotation_scale: PositiveFloat = 1.0
    """Radians for one unit, of angles and of joints."""
    open: float = 0.0
    closed: float = 0.0
    """The gripper's two ends, in the server's units."""
    spacing: PositiveFloat = 0.1
    """Between rows (s)."""
    rows: PositiveInt | None = None
    """Use only the first so many."""
    padded: bool = Field(False, exclude_if=lambda padded: not padded)
    """Rows go on after the gripper, with columns that mean nothing."""
    clip: PositiveFloat | None = Field(None, exclude_if=lambda clip: clip is None)
    """Every number of a row is first held between this and its negative."""
    binary_gripper: bool = Field(False, exclude_if=lambda binary: not binary)
    """The gripper goes to the nearer of its ends."""
    key: str = "actions"

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.space == "native":
            if other := self.model_fields_set - {"space", "rows", "padded", "clip", "key"}:
                raise ValueError(
                    f"native actions are passed on as they are; leave out {min(other)}"
                )
        elif self.open == self.closed or {"open", "closed"} - self.model_fields_set:
            raise ValueError("give `open` and `closed`, which must differ")
        if self.rotation and self.space.startswith("joint"):
            raise ValueError("joint actions hold no rotation; leave `rotation` out")
        return self


class MappingConfig(Config):
    """A key such as `images > top` stands for a map inside a map."""

    images: dict[str, str] = {}
    """The server's key for each view."""
    image_size: int | None = Field(None, ge=16, le=2048)
    drawn_at: int | None = Field(None, ge=16, le=2048, exclude_if=lambda size: size is None)
    """The shorter side at which pictures are drawn, before they are fitted to `image_size`."""
    channels_first: bool = False
    state: dict[str, tuple[str, ...]] = {}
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

    @property
    def is_native(self) -> bool:
        return self.actions.space == "native"

    @model_validator(mode="after")
    def _fits_the_arm(self) -> Self:
        """An environment's names are checked once it is known."""
        if not self.is_native:
            self.require_names(VIEWS, ARM_PARTS, ValueError)
        return self

    def require_names(
        self, views: Sequence[str], parts: Sequence[str], error: type[Exception]
    ) -> None:
        joined = [part for each in self.state.values() for part in each]
        for what, names, valid in (("view", self.images.values(), views), ("part", joined, parts)):
            if unknown := [each for each in names if each not in valid]:
                raise error(f"In the mapping: {unknown_name(what, unknown[0], valid)}")
