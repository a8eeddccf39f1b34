"""The camera driver, through the real librealsense."""

import itertools
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyrealsense2 as rs
import pytest
from rigs import SMALL, ManualClock, rig_file
from scipy.spatial.transform import Rotation

from rollyard import RollyardError
from rollyard.platform.core.geometry.camera import project
from rollyard.platform.worlds.real.control.moves import Leg
from rollyard.platform.worlds.real.devices.pinhole import Pinhole
from rollyard.platform.worlds.real.devices.realsense import Cameras, Stream
from rollyard.platform.worlds.real.lens import Lens, read_camera_info
from rollyard.platform.worlds.real.rig_file import load_rig
from rollyard.platform.worlds.real.stops import Cause, Hazard
from rollyard.platform.worlds.real.twin.software_camera import SoftwareCamera

LENS = Lens(width=40, height=32, fx=30, fy=31, cx=19, cy=16.5)
INFO = """image_width: 40
image_height: 32
camera_name: 123
camera_matrix: {rows: 3, cols: 3, data: [50, 0, 20, 0, 51, 15, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-1e-1, 0.02, 0, 0, 0]}
"""
# In a process of its own, since OpenCV's libGL would displace the software renderer's.
OPENCV = """
import sys, cv2, numpy as np, yaml
info, raw = yaml.safe_load(open(sys.argv[1])), np.load(sys.argv[2] + "/raw.npy")
matrix = np.reshape(info["camera_matrix"]["data"], (3, 3))
terms, focal = np.array(info["distortion_coefficients"]["data"]), 64 / np.tan(0.9 / 2)
square = np.array([[focal, 0, 63.5], [0, focal, 63.5], [0, 0, 1]])
maps = [cv2.initUndistortRectifyMap(matrix, k * terms, None, square, (128, 128), 5) for k in (1, 0)]
np.save(sys.argv[2] + "/square.npy", [cv2.remap(raw, *each, cv2.INTER_LINEAR) for each in maps])
"""


class Pair:
    """Two software cameras, each of whose frames is filled with one number."""

    def __init__(self, folder, lag=0.0, **changes):
        self.rig, self.clock = load_rig(rig_file(folder, **changes)), ManualClock()
        self.wrist, self.front = (SoftwareCamera(f"00000000000{n}", LENS, 10) for n in (1, 2))
        self.count, self.lag, self.live = 0, lag, [self.wrist, self.front]
        self.clock.every(0.1, self.send)

    def send(self):
        self.count += 1
        for camera in self.live:
            is_front = camera is self.front
            pixels = np.full((32, 40, 3), (self.count + 100 * is_front) % 256, np.uint8)
            camera.send(pixels, self.clock.epoch() - self.lag * is_front)

    def open(self):
        return Cameras([self.front.device, self.wrist.device], self.rig, self.clock)


def test_cameras_are_told_apart_by_serial_and_keep_their_own_pixels_and_times(tmp_path):
    pair = Pair(tmp_path, lag=0.01)
    cameras = pair.open()
    first = cameras.views()
    for _ in range(50):  # far more frames than librealsense has buffers for
        pair.clock.sleep(0.1)
        views = cameras.views()

    assert [each.pixels[0, 0, 0] for each in (*first.values(), *views.values())] == [
        2,
        102,
        52,
        152,
    ]
    assert views["wrist"].time - views["front"].time == pytest.approx(0.01, abs=1e-4)
    assert cameras.streams["front"].lens == LENS


def test_a_late_frame_is_matched_with_the_other_cameras_earlier_one(tmp_path):
    pair = Pair(tmp_path)
    cameras = pair.open()
    pair.live = [pair.wrist]
    pair.clock.sleep(0.1)
    assert [each.pixels[0, 0, 0] for each in cameras.views().values()] == [2, 102]


def test_one_dropped_frame_is_no_hazard(tmp_path):
    pair = Pair(tmp_path)
    cameras = pair.open()
    for camera in (pair.front, pair.wrist):
        pair.live = [camera]
        pair.clock.sleep(0.1)
    assert [each.pixels[0, 0, 0] for each in cameras.views().values()] == [2, 102]


def test_skew_beyond_the_limit_is_a_hazard(tmp_path):
    cameras = Pair(tmp_path, lag=0.04, limits={"max_skew": 0.025}).open()
    with pytest.raises(Hazard, match="front camera's frames are 40 ms from") as raised:
        cameras.views()
    assert raised.value.cause is Cause.CAMERA_SKEW


@pytest.mark.parametrize("rates", [(30, 30, 30), (15, 15, 15), (15, 15), (30, 15, 60)], ids=str)
def test_free_running_cameras_are_matched_in_every_phase(rates, tmp_path):
    names = ("wrist", "front", "side")
    settings = {x: {"fps": fps, "serial": x} for x, fps in zip(names, rates, strict=False)}
    if "side" in settings:
        settings["side"] |= SMALL | {"fps": rates[2], "fovy": 0.7}
        settings["side"]["T_mount_optical"] = [0, 0, 0, 1, 0, 0, 0]
    rig, clock = load_rig(rig_file(tmp_path, cameras=settings)), ManualClock()
    devices = [SoftwareCamera(x, LENS, fps) for x, fps in zip(names, rates, strict=False)]
    pixels, random = np.zeros((32, 40, 3), np.uint8), np.random.default_rng(0)
    ends = [clock.every(0.02, lambda x=x: x.send(pixels, clock.epoch())) for x in devices]
    cameras = Cameras([each.device for each in devices], rig, clock)

    for phases in itertools.product(np.arange(12) / 12, repeat=len(rates) - 1):
        for end in ends:
            end()
        ends = []
        for device, fps, phase in zip(devices, rates, (0, *phases), strict=True):
            ends.append(
                clock.every(
                    1 / fps,
                    lambda x=device: x.send(pixels, clock.epoch() + random.uniform(-5e-4, 5e-4)),
                    first=phase / fps,
                )
            )
        for tick in range(30):
            clock.sleep(0.02)
            cameras.poll()
            if tick >= 20:  # the frames of the last phase are too old to be chosen by now
                times = [each.time for each in cameras.views().values()]
                assert np.ptp(times) <= 0.75 / min(rates)
                assert clock.epoch() - min(times) < 2.1 / min(rates)


def test_the_twins_cameras_are_out_of_step_and_each_shows_its_own_moment(bench):
    side = SMALL | {"serial": "3", "fovy": 0.7, "T_mount_optical": [0.5, -0.7, 0.3, 1, 0, 0, 0]}
    rates = {name: {"fps": 15} for name in ("wrist", "front")}
    rig = bench(cameras=rates | {"side": side | {"fps": 15}}).armed()
    cabinet, asked = rig.twin.cabinet, []
    pose_at = cabinet.pose_at
    cabinet.pose_at = lambda time: asked.append(time) or pose_at(time)

    rise = np.array([0, 0, 0.1, 0, 0, 0, 0])
    _, frames = rig.client.perform("rise", lambda at: [Leg(at.tcp + rise, at.gripper)])
    times = np.array([[*each.view_times.values()] for each in frames[3:]]) - 1_800_000_000
    assert np.ptp(times, axis=1) == pytest.approx(2 / 3 / 15, abs=0.005)
    assert np.abs(times.reshape(-1, 1) - asked).min(axis=1).max() < 1e-5


def test_a_camera_that_repeats_one_frame_is_lost(tmp_path):
    pair = Pair(tmp_path)
    cameras, frozen = pair.open(), pair.clock.epoch()
    pair.live = [pair.wrist]
    pair.clock.every(0.1, lambda: pair.front.send(np.zeros((32, 40, 3), np.uint8), frozen))
    pair.clock.sleep(0.4)
    with pytest.raises(Hazard, match="front camera has no frame"):
        cameras.views()


def test_timestamps_from_another_clock_are_refused(tmp_path):
    pair = Pair(tmp_path)
    pair.clock.every(0.01, lambda: pair.front.sensor.set_option(rs.option.global_time_enabled, 0))
    with pytest.raises(Hazard, match=r"front camera stamps .* hardware_clock, not global_time"):
        pair.open()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"serial": "77"}, "serial number, 77. Connected: 000000000002, 000000000001"),
        ({"fps": 30}, "no RGB stream of 40 × 32 at 30 fps, only 40 × 32 at 10"),
    ],
)
def test_a_camera_that_is_not_there_is_named_and_the_others_are_freed(change, message, tmp_path):
    pair = Pair(tmp_path, cameras={"front": change})
    with pytest.raises(RollyardError, match=message):
        pair.open()
    assert not pair.wrist.sensor.get_active_streams()


def test_a_recording_is_found_among_a_contexts_devices_and_read(tmp_path):
    settings, file = load_rig(rig_file(tmp_path)).cameras["wrist"], str(tmp_path / "camera.db3")
    camera = SoftwareCamera(settings.serial, LENS, 10)
    recorder = rs.recorder(file, camera.device)
    stream = Stream(recorder, settings)
    image = np.random.default_rng(0).integers(256, size=(32, 40, 3), dtype=np.uint8)
    camera.send(image, 1_800_000_000.25)
    stream.close()
    del stream, recorder

    context = rs.context({"dds": False, "device-mask": int(rs.product_line.sw_only)})
    playback = context.load_device(file)
    playback.set_real_time(False)
    (device,) = context.query_devices()
    stream, deadline = Stream(device, settings), time.monotonic() + 120
    while not stream.shots and time.monotonic() < deadline:
        time.sleep(0.01)
        stream.poll()
    stream.close()
    assert (stream.shots[0].pixels == image).all() and stream.shots[0].time == 1_800_000_000.25


def test_the_ros_sample_is_undistorted_as_opencv_does_it(tmp_path):
    file = Path(os.environ.get("ROLLYARD_SAMPLES", "/nonexistent"), "calibration/camera_info.yaml")
    if not file.is_file():
        pytest.skip("ROLLYARD_SAMPLES must hold calibration/camera_info.yaml")
    lens = read_camera_info(file)
    assert (lens.fx, lens.cy, lens.coefficients[0]) == (438.783367, 243.738352, -0.361976)

    rows, columns = np.mgrid[:480, :640]
    waves = np.stack([np.sin(columns / 20), np.sin(rows / 20), np.sin((rows + columns) / 30)], -1)
    np.save(tmp_path / "raw.npy", raw := (127.5 + 127 * waves).astype(np.uint8))
    subprocess.run([sys.executable, "-c", OPENCV, file, tmp_path], check=True)

    ours = Pinhole("front", lens, 0.9, 128)(raw).astype(int)
    corrected, uncorrected = np.abs(ours - np.load(tmp_path / "square.npy")).max(axis=(1, 2, 3))
    assert corrected <= 3 and uncorrected > 100


def test_a_square_wider_than_the_lens_is_refused_with_one_that_fits():
    with pytest.raises(RollyardError, match=r"Lower its fovy to about 0\.8\d"):
        Pinhole("front", LENS, 1.3, 32)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_calibration_beside_the_rig_file_replaces_the_cameras_own(encoding, tmp_path):
    text = INFO.replace("\n", "\r\n\r\n").replace("plumb_bob", "Plumb_Bob")
    (tmp_path / "front.yaml").write_bytes(text.encode(encoding))
    cameras = Pair(tmp_path, cameras={"front": {"calibration": "front.yaml"}}).open()
    lens = cameras.streams["front"].lens
    assert (lens.fy, lens.cx, lens.coefficients) == (51, 20, (-0.1, 0.02, 0, 0, 0))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("image_width: 40", "image_width: 640", "is for 640 × 32 pixels"),
        ("plumb_bob", "equidistant", "'plumb_bob' or 'rational_polynomial'"),
        ("0, 0, 0]", "0, 0, 0, 0.3, 0, 0]", "only five distortion terms"),
        ("20, 0, 51, 15, 0, 0, 1", "0, 0, 51, 0, 20, 15, 1", "row by row"),
        ("camera_matrix", "k", "has no camera_matrix"),
    ],
)
def test_a_calibration_that_cannot_be_used_says_why(old, new, message, tmp_path):
    (tmp_path / "front.yaml").write_text(INFO.replace(old, new))
    with pytest.raises(RollyardError, match=message):
        load_rig(rig_file(tmp_path, cameras={"front": {"calibration": "front.yaml"}}))


def test_an_object_is_where_the_rig_files_optical_pose_puts_it(bench):
    rig = bench(cameras={"front": {"width": 160, "height": 128}})
    rig.station.open(rig.ticket, 128)
    case = rig.armed().staged(objects=(1, 1), families=("cube",))
    frame = rig.client.begin("look")
    centre, pose = frame.truth[0][:1, :3], np.array(rig.rig.cameras["front"].T_mount_optical)

    focal = 64 / np.tan(0.78 / 2)
    seen = Rotation.from_quat(pose[3:], scalar_first=True).inv().apply(centre - pose[:3])
    expected = 64 + focal * seen[0, :2] / seen[0, 2]
    ours = project(case.scene.rig.cameras[1], centre, frame.reading.state.tcp, 128)[0]
    assert ours == pytest.approx(expected, abs=1e-3)

    pixel, rgb = frame.views["front"][int(ours[1]), int(ours[0])], case.scene.objects[0].rgb
    assert pixel @ np.array(rgb) > 0.98 * np.linalg.norm(pixel) * np.linalg.norm(rgb)
