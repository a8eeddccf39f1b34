"""The settings of `tidy`."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from rollyard.platform.core.config import Ordered
from rollyard.platform.scenes.settings import TaskSettings

_Count = Annotated[int, Field(ge=2, le=8)]


class TidySettings(TaskSettings):
    kind: str = "tidy"
    name: str = "tidy"
    objects: Annotated[tuple[_Count, _Count], Ordered] = (7, 7)
    """The least and the most objects. All but one are named."""
    scale: Annotated[tuple[PositiveFloat, PositiveFloat], Ordered] = (0.65, 0.85)
    """Of procedural objects; others keep their true size."""
    time_limit: PositiveFloat = 90.0


SETTINGS = TidySettings
