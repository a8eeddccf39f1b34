"""What `import` and `export` are told. Reading it loads no format's library."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, model_validator

from rollyard.platform.core.case import Split
from rollyard.platform.core.config import Config
from rollyard.platform.storage.location import Location

type Codec = Literal["h264", "av1"]


class ImportSettings(Config):
    path: Location
    """A LeRobot folder; a robomimic or LIBERO HDF5 file, or a folder of them; or a
    diffusion_policy or UMI Zarr, as a folder or a zip."""
    fps: float | None = Field(None, ge=1, le=1000)
    """The frame rate, for a source that does not state it."""
    mapping: Location | None = None
    """A YAML file that says what the columns mean."""
    skip_bad: bool = False
    """Go on past damaged episodes, and list them."""
    splits: dict[Split, NonNegativeFloat] = {}
    """Each episode's chances, such as train=8,dev=1,test=1. By default, the source's own."""
    seed: int = 0
    """Of the splits."""
    image_size: int | None = Field(None, ge=16)
    """Shrink frames until no side is longer. By default they are kept as they are."""
    source: str | None = Field(None, min_length=1)
    """The data set's name, for records and reports. By default, the path's."""
    licence: str | None = Field(None, min_length=1)
    """By default, what the source states."""
    restore: bool = True
    """Of Rollyard's own export, also bring back what its format has no place for."""

    @model_validator(mode="after")
    def _has_a_share(self) -> Self:
        if self.splits and not any(self.splits.values()):
            raise ValueError("--splits needs a share above 0")
        return self
