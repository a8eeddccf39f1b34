"""Units, frames and times, against values that are worked out by hand."""

import numpy as np
import pytest
import sources
from exchanging import imported, planned

from rollyard import RollyardError
from rollyard.platform.records.resampling import Resampling

HALF = 0.5**0.5
# A quarter turn about z, in each form.
TURNS = {
    "quat_wxyz": [HALF, 0, 0, HALF],
    "quat_xyzw": [0, 0, HALF, HALF],
    "matrix": [0, -1, 0, 1, 0, 0, 0, 0, 1],
    "rotvec": [0, 0, 90],
    "euler_xyz": [0, 0, 90],
}


def arm(form="rotvec", **changes):
    return {
        "position": {"key": "pose[0:3]", "unit": "mm"},
        "rotation": {"key": "pose[4:]", "form": form, "unit": "deg"},
        "opening": {"key": "pose[3]", "closed": 100, "open": 0},
        "stroke": 0.08,
        "T_base_frame": [0.5, 0, 0, HALF, 0, 0, HALF],
        "T_tool_tcp": [0.1, 0, 0, 0, 1, 0, 0],
    } | changes


def posed(root, form="rotvec"):
    pose = np.tile([200.0, 0, 300, 25, *TURNS[form]], (4, 1))
    return sources.replay_buffer(root, [sources.takes([4])[0] | {"pose": pose}])


@pytest.mark.parametrize("form", TURNS)
def test_a_known_pose_arrives_in_metres_in_the_base_frame(form, tmp_path):
    (episode,) = imported(
        posed(tmp_path / "in", form), tmp_path / "out", {"fps": 10, "arm": arm(form)}
    )
    # The frame's x is the base's y. The tool has turned half round, so its x is the base's -x.
    tcp = episode.measured.tcp[0, 0]
    np.testing.assert_allclose(tcp[:3], [0.4, 0.2, 0.3], atol=1e-9)
    np.testing.assert_allclose(np.abs(tcp[3:]), [0, 0, 1, 0], atol=1e-9)
    np.testing.assert_allclose(episode.measured.gripper, 0.06)


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"acton": ["action"]}, "Did you mean 'action'"),
        ({"state": "stat"}, "Did you mean 'state'"),
        ({"cameras": {"top": {"key": "frnt"}}}, "Did you mean 'front'"),
        ({"state": "state[3:9]"}, "has 5 numbers in 'state'"),
        ({"arm": arm(position={"key": "pose[0:3]"})}, "arm.position.unit"),
        ({"arm": arm(position={"key": "pose", "unit": "mm"})}, r"as 'pose\[0:3\]'"),
        ({"arm": arm(position={"key": "pose[0:3]", "unit": "m"})}, "puts the hand 300 m"),
        ({"arm": arm(rotation={"key": "pose[4:]", "form": "rotvec"})}, "needs `unit: rad`"),
        ({"arm": arm(rotation={"key": "pose[3:]", "form": "quat_xyzw"})}, "no quat_xyzw"),
        ({"arm": arm(T_base_frame=[0, 0, 0])}, "unit quaternion"),
        ({"arm": arm(joints={"key": "pose[4:]", "unit": "rad"})}, "If those are degrees"),
    ],
)
def test_a_mistake_in_the_mapping_is_named(mapping, message, tmp_path):
    with pytest.raises(RollyardError, match=message):
        imported(posed(tmp_path / "in"), tmp_path / "out", mapping, fps=10)


def test_the_range_of_float_pixels_is_never_guessed(tmp_path):
    (take,) = sources.takes([3])
    root = sources.replay_buffer(
        tmp_path / "in", [take | {"front": take["front"][..., ::-1] / 255}]
    )
    with pytest.raises(RollyardError, match=r"front: \{key: front, white: 1.0\}"):
        imported(root, tmp_path / "out", fps=10)
    cameras = {"top": {"key": "front", "white": 1.0, "order": "bgr"}}
    (episode,) = imported(root, tmp_path / "out", {"cameras": cameras}, fps=10)
    assert [*episode.views] == ["top"]
    np.testing.assert_array_equal(episode.views["top"].frames, take["front"])


def test_cameras_with_offsets_and_jitter_are_aligned_by_their_timestamps(tmp_path):
    (take,) = sources.takes([46])
    jitter = np.random.default_rng(0).uniform(-0.008, 0.008, 46)
    take["clock"] = 1_700_000_000_000 + np.rint(np.arange(46) * 1000 / 30).astype(np.int64)
    take["wrist_clock"] = take["clock"] / 1000 + 0.2 + jitter
    cameras = {
        "front": {"key": "front", "offset": -0.1},
        "wrist": {"key": "wrist", "times": {"key": "wrist_clock", "unit": "s"}},
    }
    mapping = {"fps": 30, "time": {"key": "clock", "unit": "ms"}, "cameras": cameras}
    (episode,) = imported(sources.replay_buffer(tmp_path / "in", [take]), tmp_path / "out", mapping)
    np.testing.assert_allclose(
        episode.views["wrist"].times, np.arange(46) / 30 + 0.2 + jitter, atol=1e-3
    )

    steps = Resampling(32, 10).episode(episode)
    rows = [int(np.flatnonzero(take["state"][:, 0] == x)[0]) for x in steps.measured.vector[:, 0]]
    assert rows == [*range(5, 42, 3)] and [*steps.views] == ["wrist", "front"]
    assert sources.numbers_shown(steps.views["front"].frames) == [row + 3 for row in rows]
    assert sources.numbers_shown(steps.views["wrist"].frames) == [max(row - 6, 0) for row in rows]


def test_a_slower_video_keeps_its_own_frames_and_a_gap_is_refused(tmp_path):
    made = sources.takes([30, 30])
    for take, kept in zip(made, (np.arange(0, 30, 2), np.r_[:10, 16:30]), strict=True):
        take["front"], take["front_times"] = take["front"][kept], kept / 30
    root = sources.lerobot(tmp_path / "in", made)

    with pytest.raises(RollyardError, match=r"(?s)episode 1: .*within 100 ms.*sync_tolerance: 0.1"):
        imported(root, tmp_path / "out")
    slow, _ = imported(root, tmp_path / "out", {"sync_tolerance": 0.1})
    assert sources.numbers_shown(slow.views["front"].frames) == [*range(0, 30, 2)]
    np.testing.assert_allclose(slow.views["front"].times, np.arange(15) / 15, atol=1e-4)


@pytest.mark.parametrize(
    ("fps", "meaning", "expected"),
    [
        (30, "delta", [1, 4, 7]),
        (30, None, [1, 4, 7]),
        (30, "absolute", [2, 5, 8]),
        (15, "delta", [1 / 3, 5 / 3, 10 / 3]),
        (5, "delta", [0, 0, 1]),
    ],
)
def test_a_step_takes_in_every_action_of_its_time(fps, meaning, expected, tmp_path):
    take = sources.takes([12])[0] | {"action": np.arange(12.0)[:, None]}
    root = sources.replay_buffer(tmp_path / "in", [take])
    (episode,) = imported(root, tmp_path / "out", {"action_meaning": meaning}, fps=fps)
    np.testing.assert_allclose(
        Resampling(16, 10).episode(episode).executed.vector[1:4, 0], expected
    )


def test_a_clock_in_the_wrong_unit_is_refused(tmp_path):
    take = sources.takes([5])[0] | {"clock": 100.0 * np.arange(5)}
    root, time = sources.replay_buffer(tmp_path / "in", [take]), {"key": "clock", "unit": "s"}
    with pytest.raises(RollyardError, match="rows 100 s apart"):
        imported(root, tmp_path / "out", {"time": time}, fps=10)
    assert planned(root, tmp_path / "out", {"time": time, "fps": 5}, fps=10).job.mapping.fps == 10
