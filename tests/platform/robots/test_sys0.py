from dataclasses import replace

import numpy as np
import pytest

from rollyard.platform.core.geometry.pose import top_down
from rollyard.platform.core.observation import ArmState, Observation
from rollyard.platform.core.policy import Plan, Rejection, Request
from rollyard.platform.core.scene import Gripper
from rollyard.platform.robots.kinematics import kinematics_of
from rollyard.platform.robots.sys0 import Sys0
from rollyard.platform.robots.sys0_config import Sys0Config

HERE = np.array([0.55, 0.0, 0.1])
KINEMATICS = kinematics_of("mujoco", Gripper())
JOINTS = KINEMATICS.inverse(top_down(HERE, 0), KINEMATICS.home)
START = ArmState(JOINTS, KINEMATICS.forward(JOINTS), 0.1)


def line(velocity, yaws=0.0, gripper=0.1, start=HERE):
    return Plan.top_down(start + 0.1 * np.arange(1, 9)[:, None] * velocity, yaws, gripper)


def request(time=0.0, delay=0.0, version=0, seen=START):
    return Request("r", "", version, Observation(time, {}, seen, START), time + delay)


def offsets(motion):
    return np.array([each.tcp[:3] for each in motion]) - HERE


def new_sys0(**settings):
    return Sys0(Sys0Config(**settings), KINEMATICS, START)


def test_it_follows_a_plan_from_its_start_and_holds_when_it_runs_out():
    sys0 = new_sys0()
    assert sys0.submit(line((0, 0.1, 0)), request(delay=0.05)) is None
    expected = 0.1 * np.minimum(0.1 * np.arange(1, 13) - 0.05, 0.8)
    np.testing.assert_allclose(offsets(sys0.advance(12))[:, 1], expected, atol=5e-4)


def test_the_old_plan_runs_through_the_delay():
    sys0 = new_sys0()
    sys0.submit(line((0, 0.1, 0)), request())
    sys0.advance(4)
    sys0.submit(line((0.1, 0, 0), start=HERE + np.array([0, 0.06, 0])), request(0.4, delay=0.2))
    expected = [(0, 0.05), (0, 0.06), (0.01, 0.06), (0.02, 0.06)]
    np.testing.assert_allclose(offsets(sys0.advance(4))[:, :2], expected, atol=5e-4)


def test_a_new_goal_voids_the_running_plan():
    sys0 = new_sys0()
    sys0.submit(line((0, 0.1, 0)), request())
    sys0.advance(2)
    sys0.set_goal(1, 0.2)
    np.testing.assert_allclose(offsets(sys0.advance(3))[:, 1], 0.02, atol=5e-4)


GOOD = line((0, 0.1, 0))
WIDE = {"workspace_high": (2, 1, 1)}
ELSEWHERE = replace(START, tcp=top_down(HERE + np.array([0, 0, 0.12]), 0))
# On its side 5 cm up, a shut hand's fingers clear the table and its palm does not.
ON_ITS_SIDE = Plan(np.ones(1), np.array([[0.55, 0, 0.05, 0, 0.5**0.5, 0, 0.5**0.5]]), np.zeros(1))


@pytest.mark.parametrize(
    ("reason", "plan", "asked", "settings"),
    [
        (Rejection.MALFORMED, None, request(), {}),
        (Rejection.MALFORMED, line((np.nan, 0, 0)), request(), {}),
        (Rejection.MALFORMED, replace(GOOD, tcp=GOOD.tcp[:, :6]), request(), {}),
        (Rejection.MALFORMED, replace(GOOD, times=GOOD.times[::-1]), request(), {}),
        (Rejection.MALFORMED, replace(GOOD, tcp=GOOD.tcp * (1, 1, 1, 2, 2, 2, 2)), request(), {}),
        (Rejection.VERSION, GOOD, request(version=1), {}),
        (Rejection.DRIFT, GOOD, request(seen=ELSEWHERE), {}),
        (Rejection.COLLISION, ON_ITS_SIDE, request(), {}),
        (Rejection.RANGE, line((0.5, 0, 0)), request(), {}),
        (Rejection.RANGE, line((0, 0, 0), gripper=0.2), request(), {}),
        (Rejection.CONTINUITY, line((0, 0, 0), start=HERE + 0.1), request(), {}),
        (Rejection.CONTINUITY, line((0, 0, 0), yaws=1.0), request(), {}),
        (Rejection.IK, line((0.9, 0, 0)), request(), WIDE),
        (Rejection.COLLISION, line((0, 0, -0.125)), request(), {}),
    ],
)
def test_a_rejection_has_its_reason_and_holds_the_arm(reason, plan, asked, settings):
    sys0 = new_sys0(**settings)
    assert sys0.submit(GOOD, request()) is None
    assert sys0.submit(plan, asked) is reason
    np.testing.assert_allclose(offsets(sys0.advance(4)), 0, atol=5e-4)


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        (line((0, 0.1, 0), start=[0.55, 0.35, 0.2]), "0.030 m outside the workspace, along y"),
        (line((0, 0, 0), start=np.add(HERE, [0, 0.15, 0])), "at 1.50 m/s, and max_speed is 1"),
        (line((0, 0, 0), yaws=1.0), "at 10.0 rad/s, and max_turn_rate is 6"),
        (line((0, 0, 0), gripper=0.2), "an opening of 0.200 m, and the hand has 0 to 0.1"),
    ],
)
def test_a_rejection_says_by_how_much(plan, words):
    sys0 = new_sys0()
    sys0.submit(plan, request())
    assert words in sys0.breach


def test_a_late_plan_is_rejected_and_the_old_one_stops_at_the_age_limit():
    sys0 = new_sys0()
    sys0.submit(GOOD, request())
    assert sys0.submit(GOOD, request(delay=0.6)) is Rejection.AGE
    expected = np.minimum(0.01 * np.arange(1, 9), 0.05)
    np.testing.assert_allclose(offsets(sys0.advance(8))[:, 1], expected, atol=5e-4)


def test_a_higher_control_rate_follows_waypoints_that_fall_between_frames():
    there_and_back = top_down([HERE + np.array([0, 0.02, 0]), HERE], [0, 0])
    sys0 = new_sys0(control_rate=100)
    sys0.submit(Plan(np.array([0.05, 0.1]), there_and_back, np.full(2, 0.1)), request())
    (frame,) = sys0.advance(1)
    sideways = [KINEMATICS.forward(knot[:-1])[1] for knot in (*frame.via, frame.knot)]
    np.testing.assert_allclose(sideways, 0.02 - 0.004 * np.abs(np.arange(1, 11) - 5), atol=5e-4)
