"""A librealsense software device: a camera to the library, whose frames we supply."""

import numpy as np
import pyrealsense2 as rs

from rollyard.platform.worlds.real.devices.realsense import intrinsics_of
from rollyard.platform.worlds.real.lens import Lens


class SoftwareCamera:
    def __init__(self, serial: str, lens: Lens, fps: int) -> None:
        self.lens, self._count = lens, 0
        self.device = rs.software_device()
        self.device.register_info(rs.camera_info.name, "Twin camera")
        self.device.register_info(rs.camera_info.serial_number, serial)
        self.device.register_info(rs.camera_info.firmware_version, "twin")
        self.sensor = self.device.add_sensor("RGB Camera")

        switch = rs.option_range()
        switch.min, switch.max, switch.step, switch.default = 0, 1, 1, 0
        self.sensor.add_option(rs.option.global_time_enabled, switch)

        stream = rs.video_stream()
        stream.type, stream.fmt, stream.bpp = rs.stream.color, rs.format.rgb8, 3
        stream.width, stream.height, stream.fps = lens.width, lens.height, fps
        stream.uid, stream.index, stream.intrinsics = 1, 0, intrinsics_of(lens)
        self._profile = self.sensor.add_video_stream(stream).as_video_stream_profile()

    def send(self, pixels: np.ndarray, time: float) -> None:
        """`time` is in seconds since 1970. It is global time only if that was asked for."""
        domains, self._count = rs.timestamp_domain, self._count + 1
        is_global = self.sensor.get_option(rs.option.global_time_enabled)

        frame = rs.software_video_frame()
        frame.bpp, frame.stride, frame.profile = 3, 3 * self.lens.width, self._profile
        frame.pixels = np.ascontiguousarray(pixels)
        frame.timestamp, frame.frame_number = 1000 * time, self._count
        frame.domain = domains.global_time if is_global else domains.hardware_clock
        self.sensor.on_video_frame(frame)
