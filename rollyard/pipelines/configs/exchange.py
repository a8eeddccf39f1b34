"""The configs of `import` and `export`."""

from typing import Literal, Self

from pydantic import model_validator

from rollyard.pipelines.configs.base import RayConfig
from rollyard.platform.exchange.config import Codec, ImportSettings
from rollyard.platform.store.location import Location


class ImportConfig(RayConfig, ImportSettings):
    """Import a LeRobot, robomimic, LIBERO, diffusion_policy or UMI data set."""

    out: Location
    """The store to write or finish."""


class ExportConfig(RayConfig):
    """Export episodes, with their outcomes and kinds of failure, for other tools."""

    store: Location
    """Episodes, failures or a run."""
    format: Literal["lerobot", "robomimic"]
    out: Location
    """The folder to write or finish; for robomimic, the file."""
    codec: Codec = "h264"
    """Of LeRobot's videos."""

    @model_validator(mode="after")
    def _has_video(self) -> Self:
        if self.format == "robomimic" and self.codec != "h264":
            raise ValueError("robomimic's frames are lossless. Leave --codec out.")
        return self
