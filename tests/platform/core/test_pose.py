import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from rollyard import Plan
from rollyard.platform.core.geometry.pose import angle_between, grasp_turn, top_down, yaw_of
from rollyard.platform.core.geometry.resample import nearest_index, resample_poses

angles = st.floats(-3.1, 3.1)


def rotation(pose):
    return Rotation.from_quat(pose[..., 3:], scalar_first=True)


@given(angles)
def test_top_down_points_at_the_table_with_its_x_axis_at_the_yaw(yaw):
    pose = top_down((1, 2, 3), yaw)
    np.testing.assert_allclose(rotation(pose).apply((0, 0, 1)), (0, 0, -1), atol=1e-9)
    np.testing.assert_allclose(
        rotation(pose).apply((1, 0, 0))[:2], (np.cos(yaw), np.sin(yaw)), atol=1e-9
    )
    assert abs(yaw_of(pose) - yaw) < 1e-9


@given(st.integers(0, 1000))
def test_angle_between_matches_scipy(seed):
    first, second = Rotation.random(2, rng=seed)
    poses = [np.r_[0, 0, 0, each.as_quat(scalar_first=True)] for each in (first, second)]
    assert abs(angle_between(*poses) - (first * second.inv()).magnitude()) < 1e-6


@given(angles, angles)
def test_a_grasp_never_needs_more_than_a_quarter_turn(start, end):
    turn = grasp_turn(start, end)
    assert abs(turn) <= np.pi / 2 + 1e-9
    assert abs(np.sin(start + turn - end)) < 1e-9


def test_rotations_are_resampled_on_the_sphere_across_the_seam():
    poses = top_down([(0, 0, 0), (1, 0, 0)], np.radians([170, -170]))
    (pose,) = resample_poses(np.array([0.0, 1.0]), poses, np.array([0.25]))
    assert pose[0] == 0.25
    assert abs(np.degrees(yaw_of(pose)) - 175) < 1e-6


def test_nearest_index_clamps():
    found = nearest_index(np.array([0.0, 0.1, 0.3]), np.array([-1, 0.04, 0.21, 9]))
    assert found.tolist() == [0, 0, 2, 2]


def test_a_turned_plan_matches_scipy():
    attitudes, angles = Rotation.random(5, rng=0), np.linspace(-2, 2, 5)
    tcp = np.hstack([np.ones((5, 3)), attitudes.as_quat(scalar_first=True)])
    turned = Plan(np.arange(1.0, 6), tcp, np.zeros(5)).turned(angles).tcp
    wanted = Rotation.from_rotvec(np.outer(angles, (0, 0, 1))) * attitudes
    assert Rotation.from_quat(turned[:, 3:], scalar_first=True).approx_equal(wanted).all()
