"""A rig's arm and cameras, real or simulated, open for the length of one lease."""

from contextlib import ExitStack

import flexivrdk
import numpy as np
import pyrealsense2 as rs

from rollyard.platform.robots.rizon import RIZON
from rollyard.platform.worlds.real.clock import Clock
from rollyard.platform.worlds.real.control.controller import Controller
from rollyard.platform.worlds.real.control.logbook import Logbook
from rollyard.platform.worlds.real.devices.flexiv import FlexivArm
from rollyard.platform.worlds.real.devices.pinhole import Pinhole
from rollyard.platform.worlds.real.devices.realsense import Cameras, Shot, connected_cameras
from rollyard.platform.worlds.real.rig_file import RigFile
from rollyard.platform.worlds.real.take import CameraFacts, Devices, Frame
from rollyard.platform.worlds.real.twin.twin import Twin


class OpenRig:
    """The twin differs only in where the RDK's classes and the camera devices come from."""

    def __init__(
        self, rig: RigFile, twin: Twin | None, image_size: int, logbook: Logbook, clock: Clock
    ) -> None:
        with ExitStack() as opened:
            self.arm = FlexivArm(twin.rdk if twin else flexivrdk, rig, RIZON.home, clock)
            opened.callback(self.arm.close)
            self.arm.facts()
            self.cameras = Cameras(twin.devices if twin else connected_cameras(), rig, clock)
            opened.callback(self.cameras.close)

            self._pinholes: dict[str, Pinhole] = {
                name: Pinhole(name, self.cameras.streams[name].lens, each.fovy, image_size)
                for name, each in rig.cameras.items()
            }
            witness = twin.witness if twin else None
            self.controller = Controller(rig, self.arm, self.cameras, logbook, clock, witness)
            self.close = opened.pop_all().close

    def devices(self) -> Devices:
        cameras = {
            name: CameraFacts(model=each.model, firmware=each.firmware, lens=each.lens)
            for name, each in self.cameras.streams.items()
        }
        return Devices(arm=self.arm.facts(), cameras=cameras, librealsense=rs.__version__)

    def develop(self, frame: Frame[Shot]) -> Frame[np.ndarray]:
        views = {name: each(frame.views[name].pixels) for name, each in self._pinholes.items()}
        return Frame(frame.observed_at, frame.reading, views, frame.view_times, frame.truth)
