"""Files written as ALOHA's record_episodes.py and ManiSkill's RecordEpisode write them."""

import json

import cv2
import h5py
import numpy as np
import pytest
import sources
from exchanging import imported, told

from rollyard import RollyardError

TAKES = sources.takes([5, 7, 6], (32, 48))


def aloha(folder, jpeg=False):
    folder.mkdir()
    for number, take in zip((1, 2, 10), TAKES, strict=True):
        with h5py.File(folder / f"episode_{number}.hdf5", "w") as file:
            file.attrs["sim"], frames = False, take["front"]
            file["observations/qpos"], file["action"] = take["state"], take["action"]
            if jpeg:
                rows = [cv2.imencode(".jpg", each)[1] for each in frames]
                file["compress_len"] = [[len(each) for each in rows]]
                frames = [np.pad(each, (0, 2000 - len(each))) for each in rows]
            file["observations/images/cam_high"] = frames
    return folder


@pytest.mark.parametrize("jpeg", [False, True])
def test_aloha(jpeg, tmp_path):
    episodes = imported(aloha(tmp_path / "in", jpeg), tmp_path / "out", fps=50)
    for episode, take in zip(episodes, TAKES, strict=True):
        np.testing.assert_array_equal(episode.measured.vector, take["state"])
        np.testing.assert_array_equal(episode.executed.vector[1:], take["action"][:-1])
        assert (
            np.abs(episode.views["cam_high"].frames - take["front"].astype(int)).mean() <= 4 * jpeg
        )
        assert episode.info.domain == "real" and episode.embodiment.action_is("absolute").all()


def test_damaged_aloha_files_are_named_and_can_be_skipped(tmp_path):
    folder = aloha(tmp_path / "in", jpeg=True)
    (folder / "episode_1.hdf5").write_bytes((folder / "episode_1.hdf5").read_bytes()[:3000])
    with h5py.File(folder / "episode_2.hdf5", "r+") as file:
        file["observations/images/cam_high"][3] = 0
    with pytest.raises(RollyardError, match=r"episode_1\.hdf5 is cut short"):
        imported(folder, tmp_path / "out", fps=50)
    episodes, said = told(folder, tmp_path / "out", fps=50, skip_bad=True)
    assert [each.info.name for each in episodes] == ["episode_10.hdf5"]
    assert f"cam_high of {folder}/episode_2.hdf5 is cut short or damaged" in said


def maniskill(file, mode="pd_ee_delta_pose"):
    """Each has one more observation than actions. The second succeeds, and then lets go."""
    listed = []
    with h5py.File(file, "w") as root:
        for number, take in enumerate(TAKES):
            group, steps = root.create_group(f"traj_{number}"), len(take["action"]) - 1
            group["actions"], group["obs/agent/qpos"] = take["action"][:-1], take["state"]
            group["obs/sensor_data/base_camera/rgb"] = take["front"]
            group["obs/sensor_data/base_camera/depth"] = take["front"][..., :1].astype(np.int16)
            group["env_states/actors/cube"] = take["state"] * 2
            group["success"] = np.arange(steps) == (steps - 1, 2, -1)[number]
            listed.append({"episode_id": number, "control_mode": mode, "elapsed_steps": steps})
    settings = {"robot_uids": "panda", "sim_config": {"control_freq": 25}}
    notes = {"env_info": {"env_id": "PickCube-v1", "env_kwargs": settings}, "episodes": listed}
    file.with_suffix(".json").write_text(json.dumps(notes))
    return file


def test_maniskill(tmp_path):
    episodes, said = told(maniskill(tmp_path / "trajectory.rgbd.h5"), tmp_path / "out")
    assert [each.info.outcome for each in episodes] == ["success", "failed", "failed"]
    for episode, take in zip(episodes, TAKES, strict=True):
        np.testing.assert_array_equal(episode.measured.vector, take["state"][:-1])
        np.testing.assert_array_equal(episode.channels["actions"], take["action"][:-1])
        np.testing.assert_array_equal(episode.views["base_camera"].frames, take["front"][:-1])
        assert episode.channels["env_states/actors/cube"][0, 0] == 2 * take["state"][0, 0]
    robot = episodes[0].embodiment
    assert (robot.name, robot.rate, robot.action_is("delta").all()) == ("panda", 25, True)
    assert "base_camera/depth" in said and "after its last action" in said


def test_damaged_or_mixed_maniskill_files_are_named(tmp_path):
    file = maniskill(tmp_path / "a.h5")
    maniskill(tmp_path / "b.h5", "pd_joint_pos")
    with pytest.raises(RollyardError, match="different observations or control modes"):
        imported(tmp_path, tmp_path / "out")

    with h5py.File(file, "r+") as root:
        del root["traj_1"]
    with pytest.raises(RollyardError, match="lacks traj_1, which its JSON file lists"):
        imported(file, tmp_path / "out")
    assert len(imported(file, tmp_path / "out", skip_bad=True)) == 2

    (tmp_path / "a.json").unlink()
    with pytest.raises(RollyardError, match=r"lacks a\.json"):
        imported(file, tmp_path / "out")
