import io
import json
import shutil

import h5py
import imagecodecs.numcodecs
import numpy as np
import pyarrow.parquet as pq
import pytest
import sources
from exchanging import imported, planned, stored
from PIL import Image

from rollyard import RollyardError

LENGTHS = [12, 20, 16]


@pytest.mark.parametrize(
    ("version", "codec"),
    [("v2.1", "libx264"), ("v2.1", "libsvtav1"), ("v3.0", "libx264"), ("v3.0", "libsvtav1")],
)
def test_lerobot_gives_every_frame_in_its_place_and_every_number(version, codec, tmp_path):
    made = sources.takes()
    store = imported(sources.lerobot(tmp_path / "cubes", made, version, codec), tmp_path / "out")

    assert [each.info.case.split for each in store] == ["train", "train", "test"]
    for episode, take in zip(store, made, strict=True):
        assert episode.channels["action"].dtype == np.float32
        np.testing.assert_array_equal(episode.channels["action"], take["action"])
        np.testing.assert_array_equal(episode.measured.vector, take["state"])
        np.testing.assert_array_equal(episode.executed.vector[1:], take["action"][:-1])
        for name, view in episode.views.items():
            assert sources.numbers_shown(view.frames) == [*range(len(take["state"]))]
            assert np.abs(view.frames.astype(int) - take[name]).mean() < 3
            np.testing.assert_allclose(view.times, np.arange(len(episode)) / 30, atol=1e-4)

    about, robot = episode.info.imported, episode.embodiment
    assert (about.source, about.licence, robot.rate) == ("cubes", "apache-2.0", 30)
    assert (robot.name, robot.action[0].meaning, robot.hands) == ("so100", None, 0)
    assert episode.info.case.goals[0].instruction == sources.TASK
    assert (episode.info.origin, episode.info.outcome) == ("imported", "unjudged")


def test_lerobot_pictures_may_lie_in_the_table(tmp_path):
    root, made = tmp_path / "in", sources.takes([4])
    file = sources.lerobot(root, made) / "data/chunk-000/episode_000000.parquet"
    cells = []
    for frame in made[0]["front"]:
        Image.fromarray(frame).save(stream := io.BytesIO(), "PNG")
        cells.append({"bytes": stream.getvalue(), "path": "../elsewhere.png"})
    pq.write_table(pq.read_table(file).append_column("image", [cells]), file)
    info = json.loads((root / "meta/info.json").read_text())
    info["features"]["image"] = {"dtype": "image", "shape": [3, 64, 80]}
    (root / "meta/info.json").write_text(json.dumps(info))

    (episode,) = imported(root, tmp_path / "out")
    np.testing.assert_array_equal(episode.views["image"].frames, made[0]["front"])


def test_robomimic_states_its_rate_outcomes_splits_and_action_meaning(tmp_path):
    made = sources.takes([3] * 9 + LENGTHS)
    file = sources.robomimic(tmp_path / "lift.hdf5", made)
    store = imported(file, tmp_path / "out")

    assert [each.info.outcome for each in store] == ["success"] * 11 + ["failed"]
    assert [each.info.case.split for each in store] == ["train"] * 11 + ["dev"]
    for episode, take in zip(store, made, strict=True):
        np.testing.assert_array_equal(episode.views["wrist"].frames, take["wrist"])
        np.testing.assert_array_equal(episode.channels["obs/robot0_eef_pos"], take["state"][:, :3])
    robot = episode.embodiment
    assert (robot.rate, robot.action[0].meaning, episode.info.domain) == (20, "delta", "sim")
    assert not robot.hands and not episode.executed.vector[0].any()
    assert "next_obs/" in planned(file, tmp_path / "out").warnings[1]
    with pytest.raises(RollyardError, match="states 20 frames a second, not 10"):
        planned(file, tmp_path / "out", fps=10)


def test_a_folder_of_libero_files_is_turned_upright_and_put_in_the_base_frame(tmp_path):
    (folder := tmp_path / "libero_goal").mkdir()
    (take,) = sources.takes([6])
    scene = '<mujoco><worldbody><body name="robot0_base" pos="-0.6 0 0.9"/></worldbody></mujoco>'
    arguments = {"robots": ["Panda"], "control_freq": 20, "reward_shaping": True}
    arguments["controller_configs"] = {"type": "OSC_POSE"}
    for width, task in enumerate(("close the drawer", "open the drawer"), 40):
        with h5py.File(folder / f"{task}_demo.hdf5", "w") as file:
            data, demo = file.create_group("data"), file.create_group("data/demo_0")
            data.attrs["env_args"] = json.dumps({"type": 1, "env_kwargs": arguments})
            data.attrs["problem_info"] = json.dumps({"language_instruction": task})
            data.attrs["macros_image_convention"], demo.attrs["model_file"] = "opengl", scene
            demo["obs/agentview_rgb"], demo["states"] = take["front"][:, ::-1], np.ones((6, width))
            demo["obs/ee_pos"] = np.tile([-0.1, 0.2, 1.0], (6, 1))
            demo["obs/ee_ori"] = np.tile([np.pi, 0, 0], (6, 1))
            demo["obs/gripper_states"] = np.tile([0.03, -0.03], (6, 1))
            demo["actions"], demo["rewards"] = np.eye(7)[1:], np.eye(6, dtype=np.uint8)[-1]

    first, second = stored(folder, tmp_path / "out")
    np.testing.assert_array_equal(first.views["agentview_rgb"].frames, take["front"])
    np.testing.assert_allclose(first.measured.tcp[0, 0], [0.5, 0.2, 0.1, 0, 1, 0, 0], atol=1e-12)
    np.testing.assert_allclose(first.measured.gripper, 0.06)
    np.testing.assert_array_equal(first.executed.vector, np.eye(7)[1:])
    assert second.info.case.goals[0].instruction == "open the drawer" and second.info.success
    assert [each.channels["states"].shape for each in (first, second)] == [(6, 40), (6, 41)]
    assert (first.info.imported.format, first.info.simulator) == ("libero", "")


@pytest.mark.parametrize("version", [2, 3])
def test_a_zarr_is_the_same_as_a_folder_and_as_a_zip(version, tmp_path):
    made = [each | {"front": each["front"].astype(np.float32)} for each in sources.takes()]
    root = sources.replay_buffer(tmp_path / "wrapper/push.zarr", made, version)
    (root.parent / "LICENSE").write_text("MIT License\n\nCopyright")
    zipped = shutil.make_archive(tmp_path / "push.zarr", "zip", root.parent)

    with pytest.raises(RollyardError, match=r"(?s)does not state its frame rate.*fps: 10"):
        planned(root, tmp_path / "out")
    plain, packed = (imported(x, tmp_path / k, fps=10) for k, x in (("a", root), ("b", zipped)))
    for take, *found in zip(made, plain, packed, strict=True):
        for episode in found:
            np.testing.assert_array_equal(episode.views["front"].frames, take["front"])
            np.testing.assert_array_equal(episode.channels["state"], take["state"])
            np.testing.assert_array_equal(episode.times, np.arange(len(episode)) / 10)
        assert found[0].info.id == found[1].info.id
    assert [each.info.imported.licence for each in found] == ["unknown", "MIT License"]


def test_umi_has_jpeg_xl_frames_and_no_commands(tmp_path):
    codec = imagecodecs.numcodecs.Jpegxl(lossless=True, effort=1)
    made = [
        {"robot0_eef_pos": x["state"][:, :3], "robot0_gripper_width": x["state"][:, 3:4]}
        | {"camera0_rgb": x["front"]}
        for x in sources.takes([3, 4])
    ]
    root = sources.replay_buffer(tmp_path / "cup.zarr", made)
    for chunk in (root / "data/camera0_rgb").glob("[0-9]*"):
        chunk.unlink()
    for index, frame in enumerate(np.concatenate([each["camera0_rgb"] for each in made])):
        (root / f"data/camera0_rgb/{index}.0.0.0").write_bytes(codec.encode(frame))
    metadata = json.loads((file := root / "data/camera0_rgb/.zarray").read_text())
    compressor = {"id": "imagecodecs_jpegxl", "level": 99, "keeporientation": None, "numthreads": 1}
    file.write_text(json.dumps(metadata | {"chunks": [1, 64, 80, 3], "compressor": compressor}))
    zipped = shutil.make_archive(tmp_path / "cup.zarr", "zip", root)

    episode = imported(zipped, tmp_path / "out", fps=59.94)[1]
    np.testing.assert_array_equal(episode.views["camera0_rgb"].frames, made[1]["camera0_rgb"])
    robot = episode.embodiment
    assert (robot.action[0].commanded, robot.state_size, robot.action_size) == (False, 4, 4)
    assert "action: [COLUMN]" in planned(zipped, tmp_path / "out", fps=59.94).warnings[-1]


def test_frames_shrink_on_request(tmp_path):
    root = sources.replay_buffer(tmp_path / "in", sources.takes([2], (16, 40)))
    (episode,) = imported(root, tmp_path / "out", fps=10, image_size=20)
    assert episode.views["front"].frames.shape == (2, 8, 20, 3)


def test_an_episode_keeps_its_split_when_its_source_grows_or_is_renumbered(tmp_path):
    made = [{k: x[k] for k in ("state", "action")} for x in sources.takes([2] * 102, (2, 2))]

    def splits(takes, name, seed=0):
        file, shares = sources.robomimic(tmp_path / name, takes), {"train": 8, "dev": 1, "test": 1}
        episodes = imported(file, tmp_path / "out", splits=shares, seed=seed)
        return [each.info.case.split for each in episodes]

    before = splits(made[1:-1], "monday.hdf5")
    assert splits(made, "tuesday.hdf5")[1:-1] == before != splits(made[1:-1], "other.hdf5", 1)
    assert 70 <= before.count("train") <= 90 and min(map(before.count, ("dev", "test"))) >= 4


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "does not exist"),
        (b"hello", "neither a zip nor an HDF5"),
        (sources.LFS_POINTER, "git lfs pull"),
        (b"PK\x03\x04 and no more", "cut short"),
        (b"\x89HDF\r\n\x1a\n and no more", "cut short"),
    ],
)
def test_a_path_that_is_no_data_set_is_named(content, message, tmp_path):
    if content:
        (tmp_path / "data").write_bytes(content)
    with pytest.raises(RollyardError, match=f"{tmp_path}/data.*{message}"):
        planned(tmp_path / "data", tmp_path / "out")
