"""The keys, forms and rules are those of openpi's `examples/aloha_sim` and `examples/droid`."""

import numpy as np
import pytest

from rollyard import ArmState, Channel, Embodiment, Observation, Request, RollyardError, View
from rollyard.platform.policies.openpi.mapping import ForeignMapping, require_driver
from rollyard.platform.policies.openpi.mapping_config import MappingConfig, mapping_file
from rollyard.platform.robots.arm import arm_of
from rollyard.platform.storage.user_files import load_config
from rollyard.platform.worlds.gym.spec import GymSpec


def ready(name):
    return ForeignMapping(load_config(MappingConfig, mapping_file(name)), arm_of("mujoco"))


def test_aloha_sends_a_padded_picture_and_runs_ten_rows():
    config = GymSpec.parse("aloha:insertion", None).config
    channels = tuple(Channel(name=each.name, size=each.size) for each in config.state)
    top = View(name="top", height=480, width=640)
    robot = Embodiment(name="aloha", state=channels, action=channels, cameras=(top,), rate=50)
    state = ArmState.of_vector(np.arange(14.0))
    now = Observation(13.0, {"top": np.full((480, 640, 3), 9, np.uint8)}, state, state)
    request, mapping = Request("r", "Go.", 0, now, 0.0, embodiment=robot), ready("aloha")

    message = mapping.request_map(request)
    assert message.keys() == {"state", "images"} and message["state"].tolist() == [*range(14)]
    assert message["images"]["cam_high"][0, :, 0].tolist() == [0] * 28 + [9] * 168 + [0] * 28
    rows = np.random.default_rng(0).random((50, 14))
    assert np.array_equal(mapping.decision_from({"actions": rows}, request).plan.actions, rows[:10])
    for name, driven in (("aloha", None), ("droid", robot), ("libero", robot)):
        with pytest.raises(RollyardError, match="mapping"):
            require_driver(ready(name).config, driven)


def test_droid_rows_are_clipped_joint_velocities_with_a_binary_gripper(episodes):
    now, mapping = episodes[0].observation(0), ready("droid")
    request = Request("r", "Go.", 0, now, 0.0)
    assert {key: np.shape(each) for key, each in mapping.request_map(request).items()} == {
        "prompt": (),
        "observation/exterior_image_1_left": (224, 224, 3),
        "observation/wrist_image_left": (224, 224, 3),
        "observation/joint_position": (7,),
        "observation/gripper_position": (1,),
    }

    rows = np.zeros((10, 8))
    rows[:2, 0], rows[:2, 7] = (3, -0.5), (0.6, 0.4)
    plan = mapping.decision_from({"actions": rows}, request).plan
    turned = np.arctan2(*plan.tcp[:2, 1::-1].T) - np.arctan2(*now.state.tcp[1::-1])
    np.testing.assert_allclose(turned, [0.2, 0.1], atol=1e-3)  # the first joint is upright
    assert plan.gripper[:2].tolist() == [0, 0.1]
    assert plan.times[-1] == pytest.approx(8 / 15)
