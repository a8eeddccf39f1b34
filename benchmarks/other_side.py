"""Runs in `.tools/lerobot`, where there is no Rollyard: the real packages read and write here.

Each command leaves what the package itself returned in an `.npz` file.
"""

import sys
from pathlib import Path

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset


def read(root: Path, out: Path) -> None:
    data = LeRobotDataset("local/data", root, video_backend="pyav")
    items = [data[index] for index in range(len(data))]
    found = {key: np.array([np.asarray(item[key]) for item in items]) for key in items[0]}
    for key in data.meta.camera_keys:
        found[key] = np.rint(255 * found[key]).astype(np.uint8).transpose(0, 2, 3, 1)
    np.savez(out, **found, action_mean=data.meta.stats["action"]["mean"])


def write(root: Path, given: Path, codec: str) -> None:
    from lerobot.configs.video import RGBEncoderConfig

    arrays = dict(np.load(given))
    episodes = arrays.pop("episode_index")
    features = {
        key: {"dtype": "video", "shape": each.shape[1:], "names": ["height", "width", "channels"]}
        if each.ndim == 4
        else {"dtype": each.dtype.name, "shape": each.shape[1:], "names": None}
        for key, each in arrays.items()
    }
    encoder = RGBEncoderConfig(vcodec=codec)
    data = LeRobotDataset.create("local/data", 30, features, root, "so100", rgb_encoder=encoder)
    for episode in np.unique(episodes):
        for row in np.flatnonzero(episodes == episode):
            data.add_frame(
                {k: each[row] for k, each in arrays.items()} | {"task": f"Task {episode}"}
            )
        data.save_episode(parallel_encoding=False)
    data.finalize()
    read(root, given.with_name(f"{root.name}.npz"))


def read_robomimic(file: Path, out: Path) -> None:
    from robomimic.utils import obs_utils
    from robomimic.utils.dataset import SequenceDataset

    kinds = {"low_dim": ["state"], "rgb": ["front_image"]}
    obs_utils.initialize_obs_utils_with_obs_specs({"obs": kinds})
    data = SequenceDataset(
        str(file),
        obs_keys=["state", "front_image"],
        dataset_keys=["actions", "rewards", "dones"],
        load_next_obs=True,
        filter_by_attribute="failure",
    )
    items = [data[index] for index in range(len(data))]
    found = {"actions": [x["actions"][0] for x in items]}
    np.savez(out, **found, front=[x["obs"]["front_image"][0] for x in items])


if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    commands = {"read": read, "write": write, "read-robomimic": read_robomimic}
    commands[command](*map(Path, arguments[:2]), *arguments[2:])
