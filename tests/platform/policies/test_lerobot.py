import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from rollyard import ArmState, Channel, Embodiment, Observation, Request, RollyardError, View
from rollyard.platform.policies.config import LeRobotConfig
from rollyard.platform.policies.lerobot import LeRobotCheckpoint

ROBOT = Embodiment(
    name="arm",
    state=(Channel(name="place", size=2),),
    action=(Channel(name="move", size=2, low=(-1, -1), high=(1, 1)),),
    cameras=(View(name="top", height=8, width=8), View(name="hand", height=8, width=8)),
    rate=10,
)


def checkpoint(folder, state=(0, 1), action=(-1, 1), size=2, view="top", renames=(), **config):
    pictures = {"observation.images.hand": 8, f"observation.images.{view}": 4}
    features = {key: {"type": "VISUAL", "shape": [3, x, x]} for key, x in pictures.items()}
    settings = {
        "type": "act",
        "input_features": {"observation.state": {"type": "STATE", "shape": [size]}, **features},
        "output_features": {"action": {"type": "ACTION", "shape": [2]}},
    }
    steps = [{"config": {"rename_map": dict(renames)}}, {"config": {}, "state_file": "stats"}]
    statistics = {
        f"{key}.{end}": np.full(count, value, np.float32)
        for key, count, ends in (("observation.state", size, state), ("action", 2, action))
        for end, value in zip(("min", "max"), ends, strict=True)
    }
    save_file(statistics, folder / "stats")
    (folder / "config.json").write_text(json.dumps(settings))
    (folder / "policy_preprocessor.json").write_text(json.dumps({"steps": steps}))
    return LeRobotCheckpoint.read(str(folder), LeRobotConfig(**config))


def sent(found):
    views = {"top": np.full((8, 8, 3), 1, np.uint8), "hand": np.full((8, 8, 3), 2, np.uint8)}
    state = ArmState.of_vector([0.5, 1.5])
    now = Observation(0.0, views, state, state)
    made = found.observation(Request("r", "Go.", 0, now, 0.0, embodiment=ROBOT))
    return {key.rpartition(".")[2]: (each.shape, each.max()) for key, each in made.items()}


def test_each_picture_comes_from_its_view_at_its_size(tmp_path):
    wanted = {"state": ((2,), 1.5), "hand": ((8, 8, 3), 2)}
    assert sent(checkpoint(tmp_path)) == wanted | {"top": ((4, 4, 3), 1)}
    named = checkpoint(tmp_path, view="side", cameras={"side": "top"})
    assert sent(named) == wanted | {"side": ((4, 4, 3), 1)}
    renames = {"observation.images.top": "observation.images.camera1"}
    assert sent(checkpoint(tmp_path, view="camera1", renames=renames))["top"] == ((4, 4, 3), 1)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"size": 3}, "has 3 numbers as observation.state"),
        ({"view": "side"}, "reads observation.images.side.*views top, hand"),
        ({"state": (100, 150)}, "in number 0, the state is 0.5, and it has seen 100 to 150"),
        ({"action": (0, 512)}, "its actions reach 512, and the robot takes -1 to 1"),
    ],
)
def test_a_checkpoint_for_another_robot_is_refused(tmp_path, mistake, words):
    with pytest.raises(RollyardError, match=words):
        sent(checkpoint(tmp_path, **mistake))
    if {"state", "action"} & mistake.keys():
        assert sent(checkpoint(tmp_path, **mistake, check_statistics=False))
