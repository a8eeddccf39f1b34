"""The settings of `handover`."""

from typing import Literal

from pydantic import PositiveFloat

from rollyard.platform.scenes.settings import ObjectCount, TaskSettings


class HandoverSettings(TaskSettings):
    kind: str = "handover"
    name: str = "handover"
    arms: Literal[1, 2] = 2
    objects: ObjectCount = (1, 2)
    """The least and the most objects beside the batons."""
    time_limit: PositiveFloat = 30.0


SETTINGS = HandoverSettings
