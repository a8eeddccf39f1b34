"""The settings of `drawer`."""

from pydantic import PositiveFloat

from rollyard.platform.scenes.settings import ObjectCount, TaskSettings


class DrawerSettings(TaskSettings):
    kind: str = "drawer"
    name: str = "drawer"
    objects: ObjectCount = (1, 2)
    """The least and the most objects on the table."""
    time_limit: PositiveFloat = 24.0


SETTINGS = DrawerSettings
