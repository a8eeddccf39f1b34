"""The terms on which every policy of a run is tried."""

from typing import Literal

from rollyard.platform.core.config import Config
from rollyard.platform.robots.sys0_config import Sys0Config


class Rules(Config):
    track: Literal["capability", "deployment"] = "capability"
    """With deployment, the world keeps moving for as long as the policy really takes."""
    geometry: Literal["G0", "G1"] = "G0"
    """With G1, requests carry the cameras' calibration."""
    sys0: Sys0Config = Sys0Config()
