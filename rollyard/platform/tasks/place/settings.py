"""The settings of `place`."""

from pydantic import PositiveFloat

from rollyard.platform.scenes.settings import ObjectCount, TaskSettings


class PlaceSettings(TaskSettings):
    kind: str = "place"
    name: str = "place"
    objects: ObjectCount = (2, 3)
    """The least and the most objects beside the two containers."""
    time_limit: PositiveFloat = 24.0


SETTINGS = PlaceSettings
