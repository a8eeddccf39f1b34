"""What a rig tells the job that holds it. Reading these needs neither SDK."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rollyard.platform.core.config import Config
from rollyard.platform.worlds.real.devices.flexiv import ArmFacts, Reading
from rollyard.platform.worlds.real.lens import Lens
from rollyard.platform.worlds.real.stops import Stop

TICK = 0.02  # s between two rounds of the watchdog, and between two set-points sent

type TruthRow = tuple[np.ndarray, ...]  # one frame of a TruthTrack


@dataclass(frozen=True, slots=True)
class Frame[Image]:
    observed_at: float  # s since 1970
    reading: Reading
    views: Mapping[str, Image]
    view_times: Mapping[str, float]  # the cameras' timestamps, s since 1970
    truth: TruthRow | None  # of a twin


@dataclass(frozen=True, slots=True)
class Footage:
    frames: list[Frame[np.ndarray]]
    time: float  # s since the take began, as this was sent
    stop: Stop | None


class CameraFacts(Config):
    model: str
    firmware: str
    lens: Lens


class Devices(Config):
    """What the devices say of themselves."""

    arm: ArmFacts
    cameras: dict[str, CameraFacts]
    librealsense: str


class Standing(Config):
    holder: str | None
    waiting: list[str]
    """In order. For a job in the queue, only those ahead of it."""
    armed: bool
    latched: Stop | None
    """A stop that a person has yet to clear."""
    yours: bool = False
