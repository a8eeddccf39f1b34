"""HDF5 files as Isaac Lab, robosuite and diffusion_policy write them."""

import json

import h5py
import numpy as np
import pytest
import sources
from exchanging import imported, told


@pytest.fixture
def made():
    return sources.takes([5, 6], (16, 16))


@pytest.fixture
def file(made, tmp_path):
    return sources.robomimic(tmp_path / "in.hdf5", made)


@pytest.mark.parametrize("place", ["attribute", "text", "value", "column"])
def test_a_stated_success_counts_before_the_rewards(place, file):
    with h5py.File(file, "r+") as root:
        for demo, success in zip(root["data"].values(), (False, True), strict=True):
            if place in ("attribute", "text"):
                demo.attrs["success"] = str(success) if place == "text" else success
            else:
                demo["success"] = success if place == "value" else demo["rewards"][()] * 0 + success
    outcomes = [each.info.outcome for each in imported(file, file.with_name("out"))]
    assert outcomes == ["failed", "success"]


def test_isaac_labs_nested_states_are_kept_and_what_is_no_column_is_named(file, made):
    settings = {"env_name": "Isaac-Lift", "type": 2, "sim_args": {"dt": 0.01, "decimation": 5}}
    with h5py.File(file, "r+") as root:
        root["data"].attrs["env_args"] = json.dumps(settings)
        for demo, take in zip(root["data"].values(), made, strict=True):
            demo["states/rigid_object/cube/root_pose"] = take["state"]
            demo["initial_state/rigid_object/cube/root_pose"] = take["state"][:1]
            demo["obs/intrinsics"], demo["states/again"] = np.eye(3), demo["states"]
    episodes, said = told(file, file.with_name("out"))
    kept = episodes[1].channels["states/rigid_object/cube/root_pose"]
    np.testing.assert_array_equal(kept, made[1]["state"])
    assert episodes[0].times[1] == 0.05 and "initial_state/" in said and "obs/intrinsics" in said


def test_every_array_of_pictures_is_a_camera_or_is_named(file, made):
    with h5py.File(file, "r+") as root:
        for demo, take in zip(root["data"].values(), made, strict=True):
            demo["obs/rgba"] = rgba = np.insert(take["front"], 3, 255, axis=-1)
            demo["obs/planes"] = np.moveaxis(rgba, -1, 1)
            demo["obs/front_segmentation"], demo["obs/grey"] = rgba, rgba[..., :1]
            demo["obs/front_normals"] = take["front"] / 128 - 1
            demo["obs/side_jpeg"] = np.ones((len(rgba), 900), np.uint8)
    (episode, _), said = told(file, file.with_name("out"))
    assert {*episode.views} == {"front", "wrist", "rgba", "planes"}
    for name in ("rgba", "planes"):
        np.testing.assert_array_equal(episode.views[name].frames, made[0]["front"])
    assert all(each in said for each in ("segmentation", "grey", "normals", "side_jpeg"))


def test_demonstrations_without_observations_say_that_they_have_no_camera(made, tmp_path):
    file = sources.robomimic(tmp_path / "in.hdf5", [{k: made[0][k] for k in ("state", "action")}])
    assert "have no camera" in told(file, tmp_path / "out")[1]


def test_an_observation_after_the_last_action_is_no_damage(made, tmp_path):
    shorter = [each | {"action": each["action"][:-1]} for each in made]
    (episode, _), said = told(sources.robomimic(tmp_path / "in.hdf5", shorter), tmp_path / "out")
    assert sources.numbers_shown(episode.views["front"].frames) == [0, 1, 2, 3]
    assert len(episode) == 4 and "after its last action" in said


@pytest.mark.parametrize("kind", ["deltas", "goals", "goals without the hand's place"])
def test_absolute_actions_are_known_in_spite_of_stale_settings(kind, made, tmp_path):
    for take in made:
        take["state"][:, :3] = hand = (0, 0.1, 0.9) + take["state"][:, :3] / 50
        deltas = np.random.default_rng(0).uniform(-1, 1, (len(hand), 7))
        goals = np.column_stack([hand + 0.05 * deltas[:, :3], deltas[:, 3:]])
        goals[:, 3:6] = (2.2, 2.2, 0) if "without" in kind else (0, 1.5, 0)
        take["action"] = deltas if kind == "deltas" else goals
    with h5py.File(file := sources.robomimic(tmp_path / "in.hdf5", made), "r+") as root:
        for demo in root["data"].values() if "without" in kind else ():
            del demo["obs/robot0_eef_pos"]

    for episode in imported(file, tmp_path / "out"):
        controller = json.loads(episode.attachments["env_args"])["env_kwargs"]["controller_configs"]
        assert controller["control_delta"] == (kind == "deltas")
        meaning = episode.info.imported.mapping.action_meaning
        assert meaning == ("delta" if kind == "deltas" else "absolute")
