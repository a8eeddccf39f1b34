"""The settings of `insert`."""

from pydantic import PositiveFloat

from rollyard.platform.scenes.settings import ObjectCount, TaskSettings


class InsertSettings(TaskSettings):
    kind: str = "insert"
    name: str = "insert"
    objects: ObjectCount = (1, 2)
    """The least and the most objects beside the peg and the sockets."""
    time_limit: PositiveFloat = 30.0


SETTINGS = InsertSettings
