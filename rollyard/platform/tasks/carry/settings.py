"""The settings of `carry`."""

from typing import Literal

from pydantic import PositiveFloat

from rollyard.platform.scenes.settings import ObjectCount, TaskSettings


class CarrySettings(TaskSettings):
    kind: str = "carry"
    name: str = "carry"
    arms: Literal[1, 2] = 2
    objects: ObjectCount = (1, 2)
    """The least and the most objects beside the tray."""
    time_limit: PositiveFloat = 24.0


SETTINGS = CarrySettings
