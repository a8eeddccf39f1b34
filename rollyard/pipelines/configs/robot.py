"""The configs of `rollyard robot`."""

import getpass
from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from rollyard.pipelines.configs.base import OneOrMany
from rollyard.platform.config import Config
from rollyard.platform.policies.serving_config import ServingConfig
from rollyard.platform.robot.sys0_config import Sys0Config
from rollyard.platform.store.location import Location


class _OnARig(Config):
    rig: Location
    """The rig's YAML file."""
    address: str | None = None
    """The Ray cluster that the rig's machine has joined. By default, this is that machine."""


class RobotCheckConfig(_OnARig):
    """Commission a rig, with scripted moves in free air."""

    attended: bool = False
    """On a twin, prompt as on a real rig."""


class RobotStatusConfig(_OnARig):
    """Show who holds a rig, who waits for it, and why it last stopped."""


class RobotClearConfig(_OnARig):
    """Clear a fault or an emergency stop, after looking the rig over."""


class RobotFreezeConfig(_OnARig, ServingConfig):
    """Begin a run on a rig, by fixing everything that bears on its score."""

    policy: Annotated[tuple[str, ...], OneOrMany] = Field(min_length=1)
    """Named as for evaluate, like the other settings."""
    out: Location
    """The run to begin."""
    suite: str = "basic"
    """pilot (60 cases), real (180), basic, or a YAML file."""
    trials: PositiveInt | None = None
    """For each policy. By default, the whole suite."""
    seed: int = 0
    objects: Location | None = None
    """A folder with models of the objects on the table."""
    geometry: Literal["G0", "G1"] = "G0"
    views: int | None = None
    image_size: int | None = None
    sys0: Sys0Config = Sys0Config()


class RobotJudgeConfig(Config):
    """Serve the page on which a run's videos are judged, blind to the policy."""

    run: Location
    port: int = Field(0, ge=0, le=65535)
    """On loopback. 0 takes a free one."""
    judge: str = Field(default_factory=getpass.getuser, min_length=1)
    """The name that verdicts are stored under. By default, the user's."""
