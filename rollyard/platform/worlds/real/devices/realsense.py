"""RealSense colour streams, found by serial number and matched by their timestamps."""

import math
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyrealsense2 as rs

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.worlds.real.clock import Clock
from rollyard.platform.worlds.real.lens import Lens
from rollyard.platform.worlds.real.rig_file import CameraSettings, RigFile
from rollyard.platform.worlds.real.stops import Cause, Hazard

_RECENT, _MOST_KEPT = 4, 64  # frames of one camera
_START_TIME = 10  # s


@dataclass(frozen=True, slots=True)
class Shot:
    time: float  # the camera's own timestamp, as seconds since 1970 on this machine's clock
    pixels: np.ndarray  # uint8 RGB [H, W, 3]


class Stream:
    """It only ever polls, since a wait on a camera that was unplugged outlasts its time-out."""

    def __init__(self, device: rs.device, settings: CameraSettings, span: float = 0) -> None:
        """It keeps `span` seconds of frames, to match those of a camera that has fallen behind."""
        kept = min(round(span * settings.fps) + _RECENT, _MOST_KEPT)
        self.shots: deque[Shot] = deque(maxlen=kept)
        self.count = 0
        self.wrong_clock = ""
        self.model = device.get_info(rs.camera_info.name)
        self.firmware = device.get_info(rs.camera_info.firmware_version)
        self._sensor, profile = _colour_profile(device, settings)
        given = settings.calibration
        self.lens = given if isinstance(given, Lens) else _lens_of(profile.get_intrinsics())

        # Global time is the camera's own clock, mapped onto this machine's. With the priority
        # on, dim light would lower the frame rate.
        options = {rs.option.global_time_enabled: 1, rs.option.auto_exposure_priority: 0}
        for option, value in options.items():
            if self._sensor.supports(option) and not self._sensor.is_option_read_only(option):
                self._sensor.set_option(option, value)
        self._queue = rs.frame_queue(_RECENT)
        self._sensor.open(profile)
        self._sensor.start(self._queue)

    def poll(self) -> None:
        while frame := self._queue.poll_for_frame():
            time, domain = frame.get_timestamp() / 1000, frame.get_frame_timestamp_domain()
            self.wrong_clock = "" if domain == rs.timestamp_domain.global_time else domain.name
            if not (self.wrong_clock or (self.shots and time == self.shots[-1].time)):
                # A copy, since frames that are held starve the capture.
                self.shots.append(Shot(time, np.array(frame.get_data())))
                self.count += 1

    def latest(self, time: float) -> Shot:
        """The last frame taken by then, or else the oldest."""
        return next((shot for shot in reversed(self.shots) if shot.time <= time), self.shots[0])

    def close(self) -> None:
        with suppress(RuntimeError):  # it has been unplugged
            self._sensor.stop()
            self._sensor.close()


class Cameras:
    def __init__(self, devices: Iterable[rs.device], rig: RigFile, clock: Clock) -> None:
        """Returns once every camera has given two frames, among which some belong together."""
        self._limits, self._max_skew, self._clock = rig.limits, rig.max_skew, clock
        self._look_back = _RECENT / min(each.fps for each in rig.cameras.values())  # s
        self.streams: dict[str, Stream] = {}
        try:
            found = {each.get_info(rs.camera_info.serial_number): each for each in devices}
            for name, settings in rig.cameras.items():
                device = _chosen(found, name, settings.serial)
                self.streams[name] = Stream(device, settings, rig.limits.camera_timeout)
            if not clock.wait_for(self._have_begun, _START_TIME):
                self.views()
        except RuntimeError as error:
            self.close()
            raise RollyardError(
                f"Cannot start the cameras ({error}). Close other programs that use them, and "
                "check librealsense's udev rules."
            ) from None
        except RollyardError:
            self.close()
            raise

    def poll(self) -> None:
        for stream in self.streams.values():
            stream.poll()

    def views(self) -> dict[str, Shot]:
        """The latest frames that belong together."""
        self.poll()
        for name, stream in self.streams.items():
            self._require_fresh(name, stream)

        # Cameras run freely, so any one's frame may be the last of the closest set. One may also
        # have dropped the very frame that would match, so earlier sets are tried.
        late, behind = min(self.streams.items(), key=lambda pair: pair[1].shots[-1].time)
        earliest, least = behind.shots[-1].time - self._look_back, math.inf
        moments = [shot.time for each in self.streams.values() for shot in each.shots]
        for moment in sorted((each for each in moments if each >= earliest), reverse=True):
            views = {name: each.latest(moment) for name, each in self.streams.items()}
            times = [each.time for each in views.values()]
            if (skew := max(times) - min(times)) <= self._max_skew:
                return views
            least = min(least, skew)
        raise Hazard(
            Cause.CAMERA_SKEW,
            f"the {late} camera's frames are {1000 * least:.0f} ms from the others', and "
            f"limits.max_skew allows {1000 * self._max_skew:.0f} ms",
        )

    def close(self) -> None:
        while self.streams:
            self.streams.popitem()[1].close()

    def _have_begun(self) -> bool:
        self.poll()
        return all(len(each.shots) > 1 for each in self.streams.values())

    def _require_fresh(self, name: str, stream: Stream) -> None:
        age = self._clock.epoch() - stream.shots[-1].time if stream.shots else None
        if age is not None and abs(age) <= self._limits.camera_timeout:
            return
        if stream.wrong_clock:
            detail = (
                f"stamps its frames by {stream.wrong_clock}, not global_time. Install "
                "librealsense's kernel patches, so that its hardware timestamps arrive"
            )
        elif age is None:
            detail = "gives no frames. Check its cable, and that it has a USB 3 port"
        else:
            detail = f"has no frame from the last {self._limits.camera_timeout:g} s"
        raise Hazard(Cause.CAMERA_LOST, f"the {name} camera {detail}")


def connected_cameras() -> list[rs.device]:
    """On USB alone: with DDS, librealsense would search the network too."""
    return list(rs.context({"dds": False}).query_devices())


def intrinsics_of(lens: Lens) -> rs.intrinsics:
    found = rs.intrinsics()
    found.width, found.height, found.fx, found.fy = lens.width, lens.height, lens.fx, lens.fy
    found.ppx, found.ppy = lens.cx, lens.cy
    found.model, found.coeffs = getattr(rs.distortion, lens.model), list(lens.coefficients)
    return found


def _lens_of(found: rs.intrinsics) -> Lens:
    return Lens(
        width=found.width,
        height=found.height,
        fx=found.fx,
        fy=found.fy,
        cx=found.ppx,
        cy=found.ppy,
        model=found.model.name,
        coefficients=tuple(found.coeffs),
    )


def _chosen(found: Mapping[str, rs.device], name: str, serial: str) -> rs.device:
    if serial not in found:
        raise RollyardError(
            f"No RealSense has the {name} camera's serial number, {serial}. Connected: "
            f"{', '.join(found) or 'none'}. Check the cable and the rig file."
        )
    return found[serial]


def _colour_profile(
    device: rs.device, settings: CameraSettings
) -> tuple[rs.sensor, rs.video_stream_profile]:
    """From any of its sensors: a D405's colour comes from the stereo module."""
    offered = {
        (video.width(), video.height(), video.fps()): (sensor, video)
        for sensor in device.query_sensors()
        for profile in sensor.get_stream_profiles()
        if profile.stream_type() == rs.stream.color and profile.format() == rs.format.rgb8
        for video in [profile.as_video_stream_profile()]
    }
    if (wanted := (settings.width, settings.height, settings.fps)) not in offered:
        asked, *others = ("{} × {} at {}".format(*each) for each in (wanted, *sorted(offered)))
        raise RollyardError(
            f"Camera {settings.serial} has no RGB stream of {asked} fps, only {', '.join(others)}. "
            "Choose one of those; a USB 2 port offers fewer."
        )
    return offered[wanted]
