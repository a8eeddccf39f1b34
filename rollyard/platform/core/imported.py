"""What is known of data that Rollyard did not record."""

import re
from typing import Literal

from rollyard.platform.core.config import Config
from rollyard.platform.core.mapping import ActionMeaning, DataMapping, Domain

type Format = Literal["lerobot", "robomimic", "libero", "zarr"]

UNKNOWN_LICENCE = "unknown"


class Body(Config):
    """The sizes of a robot's numbers. A world model has inputs and outputs for each body."""

    name: str
    state: int
    action: int
    """With none, end-effector poses drive it."""
    poses: bool
    joints: int = 0

    @property
    def key(self) -> str:
        name = re.sub(r"\W+", "_", self.name)
        return f"{name}-{self.state}-{self.action}" + f"-arm{self.joints}" * self.poses

    def __str__(self) -> str:
        driven = f"{self.action} of action" if self.action else "driven by poses"
        return f"the robot {self.name} ({self.state} numbers of state, {driven})"


class ImportedRobot(Config):
    """A robot that Rollyard has no model of."""

    body: Body
    data: str
    """The data set's name."""
    domain: Domain | None
    fps: float
    action_meaning: ActionMeaning | None
    commanded: bool
    """False if the source has no commands, and the measured motion stands in for them."""


class Imported(Config):
    source: str
    licence: str
    format: Format
    episode: str
    """Its name in the source."""
    mapping: DataMapping
    simulator: str = ""
    """The robosuite task that its states and scene can be restored in."""
