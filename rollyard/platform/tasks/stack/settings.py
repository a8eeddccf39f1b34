"""The settings of `stack`."""

from pydantic import PositiveFloat

from rollyard.platform.scenes.settings import ObjectCount, TaskSettings


class StackSettings(TaskSettings):
    kind: str = "stack"
    name: str = "stack"
    objects: ObjectCount = (1, 1)
    """The least and the most objects beside the blocks."""
    time_limit: PositiveFloat = 40.0


SETTINGS = StackSettings
