import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from rollyard.platform.core.geometry.pose import angle_between, top_down
from rollyard.platform.core.scene import Gripper
from rollyard.platform.robots.arm import arm_of
from rollyard.platform.robots.kinematics import kinematics_of

# The published link frames: offset, fixed turn as a rotation vector, joint axis.
CHAIN = [
    ((0, 0, 0.155), (0, 0, np.pi), "z"),
    ((0, 0.03, 0.21), (0, 0, 0), "y"),
    ((0, 0.035, 0.205), (0, 0, 0), "z"),
    ((-0.02, -0.03, 0.19), (0, 0, np.pi), "y"),
    ((-0.02, 0.025, 0.195), (0, 0, np.pi), "z"),
    ((0, 0.03, 0.19), (0, 0, 0), "y"),
    ((-0.015, 0.073, 0.11), (0, -np.pi / 2, 0), "z"),
]


@given(st.lists(st.floats(-1.4, 1.4), min_size=7, max_size=7))
def test_the_rizon_follows_its_published_link_frames(joints):
    position, attitude = np.zeros(3), Rotation.identity()
    for (offset, fixed, axis), angle in zip(CHAIN, joints, strict=True):
        position = position + attitude.apply(offset)
        attitude = attitude * Rotation.from_rotvec(fixed) * Rotation.from_euler(axis, angle)

    pose = kinematics_of("mujoco", Gripper()).forward(np.array(joints))
    np.testing.assert_allclose(pose[:3], position + attitude.apply((0, 0, 0.195)), atol=1e-9)
    assert Rotation.from_quat(pose[3:], scalar_first=True).approx_equal(attitude, atol=1e-7)


@pytest.mark.parametrize("engine", ["mujoco", "robosuite"])
@given(st.floats(0.41, 0.67), st.floats(-0.19, 0.19), st.floats(0.015, 0.27), st.floats(-1.5, 1.5))
def test_every_grasp_over_the_table_is_within_reach(engine, x, y, z, yaw):
    kinematics = kinematics_of(engine, arm_of(engine).gripper or Gripper())
    wanted = top_down((x, y, z), yaw)
    reached = kinematics.forward(kinematics.inverse(wanted, kinematics.home))
    assert np.linalg.norm(reached[:3] - wanted[:3]) < 5e-4
    assert angle_between(reached, wanted) < 1e-3
