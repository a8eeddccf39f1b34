"""The settings of `sweep`."""

from typing import Annotated

from pydantic import PositiveFloat

from rollyard.platform.core.config import Ordered
from rollyard.platform.scenes.settings import ObjectCount, TaskSettings


class SweepSettings(TaskSettings):
    kind: str = "sweep"
    name: str = "sweep"
    objects: ObjectCount = (1, 1)
    """The least and the most objects beside the pieces."""
    friction: Annotated[tuple[PositiveFloat, PositiveFloat], Ordered] = (0.3, 0.6)
    """Near 1, a pushed piece wedges between the fingers and the table."""
    time_limit: PositiveFloat = 40.0


SETTINGS = SweepSettings
