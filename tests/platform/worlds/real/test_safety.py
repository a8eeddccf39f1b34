"""Limits and the watchdog. The truth is what the twin's control box saw."""

from dataclasses import replace

import numpy as np
import pytest
from rigs import Bench

from rollyard import RollyardError
from rollyard.platform.worlds.real.control.moves import Leg, route
from rollyard.platform.worlds.real.stops import Cause
from rollyard.platform.worlds.real.twin import rdk

SEND = "SendCartesianMotionForce"
BRAKING = 0.2  # s, at most, from full speed


def sweep(rig):
    """Begin a take, with set-points for seconds of travel along y."""
    state = rig.client.begin("sweep").reading.state
    ends = [state.tcp * (1, 0, 1, 1, 1, 1, 1) + (0, y, 0, 0, 0, 0, 0) for y in (0.3, -0.3)]
    return route(state, [Leg(each, 0.1) for each in ends], 0.1, rig.rig)


def under_way(rig, until=None):
    path = sweep(rig)
    rig.client.follow(path, until or path.times[-1])
    rig.clock.sleep(0.6)
    assert rig.trace("moving")[-1]["speed"] > 0.1
    return path


def stopped(rig, cause, within):
    """The arm stands still within so many seconds of now, disarmed, and is sent nothing more."""
    began = rig.clock.epoch()
    rig.clock.sleep(within + 0.5)
    stop = rig.station.last_stop(rig.rig, "sweep")
    assert stop.cause is cause, stop
    assert rig.trace("moving")[-1]["at"] <= began + within
    assert all(each["at"] <= stop.at for each in rig.trace(SEND))
    assert not rig.station.standing(rig.rig).armed
    with pytest.raises(RollyardError, match="not armed"):
        rig.client.begin("again")
    return stop


def test_nothing_moves_until_the_rig_is_armed(bench):
    rig = bench(gripper={"init_time": 0.1}).open()
    with pytest.raises(RollyardError, match="not armed"):
        rig.client.begin("early")
    rig.clock.sleep(1)
    assert [each["event"] for each in rig.trace()] == ["connect"]


def test_a_silent_client_stops_the_arm(bench):
    under_way(rig := bench().armed())
    rig.clock.silence_heartbeats()
    stopped(rig, Cause.CLIENT_LOST, 0.5 + BRAKING)


def test_a_job_that_ends_stops_the_arm(bench):
    under_way(rig := bench().armed())
    began = rig.clock.epoch()
    rig.job.close()
    assert rig.station.last_stop(rig.rig).cause is Cause.INTERRUPTED
    assert rig.trace()[-1]["event"] == "disconnect" and rig.clock.epoch() < began + BRAKING


def test_a_stale_plan_stops_the_arm_and_a_late_one_is_not_followed(bench):
    path = under_way(rig := bench().armed(), until=0.6)
    stopped(rig, Cause.LATE_PLAN, 1.0 + BRAKING)
    sent = len(rig.trace(SEND))
    rig.client.follow(path, path.times[-1])
    rig.clock.sleep(0.5)
    assert len(rig.trace(SEND)) == sent


@pytest.mark.parametrize(
    ("fault", "cause", "seen"),
    [
        ("camera_frozen", Cause.CAMERA_LOST, 0.3),
        ("arm_fault", Cause.ARM_FAULT, 0),
        ("emergency_stop", Cause.EMERGENCY_STOP, 0),
        ("disconnect", Cause.ARM_FAULT, 0),
        ("push", Cause.FORCE, 0.5),  # the push itself moves the arm
    ],
)
def test_a_fault_stops_the_arm(bench, fault, cause, seen):
    under_way(rig := bench().armed())
    rig.twin.cabinet.strike(fault)
    stop = stopped(rig, cause, seen + BRAKING)
    assert (stop.braking is None) == (fault == "disconnect")


def test_a_frozen_camera_is_lost_and_not_skewed_however_fast_the_other_is(bench):
    under_way(rig := bench(cameras={"wrist": {"fps": 30}, "front": {"fps": 30}}).armed())
    rig.twin.cabinet.strike("camera_frozen")
    stopped(rig, Cause.CAMERA_LOST, 0.3 + BRAKING)


def spoiled(path, column, value, rows=slice(20, 21)):
    tcp = path.tcp.copy()
    tcp[rows, column] = value
    return replace(path, tcp=tcp)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: spoiled(path, 0, np.nan), Cause.NOT_A_NUMBER),
        (lambda path: replace(path, gripper=path.gripper * np.inf), Cause.NOT_A_NUMBER),
        (lambda path: spoiled(path, 2, -0.001), Cause.OUT_OF_BOUNDS),
        (lambda path: replace(path, gripper=path.gripper + 0.01), Cause.OUT_OF_BOUNDS),
        (lambda path: spoiled(path, 2, 0.44), Cause.STEP),
        (lambda path: spoiled(path, slice(3, 7), (0, 0, 1, 0)), Cause.STEP),
        (lambda path: spoiled(path, 3, 0.5), Cause.BAD_COMMAND),
        (lambda path: replace(path, times=path.times[::-1]), Cause.BAD_COMMAND),
        (lambda path: replace(path, tcp=path.tcp[:, :6]), Cause.BAD_COMMAND),
    ],
)
def test_a_bad_set_point_stops_the_arm_before_any_of_its_command_is_sent(bench, spoil, cause):
    path = under_way(rig := bench().armed())
    began = rig.clock.epoch()
    rig.client.follow(spoil(path), path.times[5])
    assert stopped(rig, cause, BRAKING).at == began


def test_a_command_that_comes_twice_stops_the_arm(bench):
    path = under_way(rig := bench().armed())
    rig.station.follow(rig.ticket, 0, path, path.times[-1])
    stopped(rig, Cause.BAD_COMMAND, BRAKING)


def test_the_arm_keeps_to_its_speed_and_stops_when_it_falls_behind(bench):
    path = sweep(rig := bench().armed())
    hasty = replace(path, times=path.times / 2.5)
    rig.client.follow(hasty, hasty.times[-1])
    stopped(rig, Cause.STEP, 1.5)
    assert 0.24 < max(each["speed"] for each in rig.trace("moving")) < 0.25 * 1.15


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("tcp_vel", [0.4, 0, 0, 0, 0, 0], Cause.SPEED),
        ("tcp_pose", [0.9, 0, 0.2, 0, 1, 0, 0], Cause.OUT_OF_BOUNDS),
        ("ext_wrench_in_world", [np.nan] * 6, Cause.ARM_FAULT),
        ("no_such_field", 0, Cause.RIG_LOST),  # an error of any kind in the control loop
    ],
)
def test_what_the_arm_reports_is_watched_too(bench, monkeypatch, field, value, cause):
    def states(robot):
        setattr(found := true(robot), field, value)
        return found

    under_way(rig := bench().armed())
    true = rdk.Robot.states
    monkeypatch.setattr(rdk.Robot, "states", states)
    stopped(rig, cause, BRAKING)


def test_a_stalled_control_loop_does_not_jump_ahead(bench):
    under_way(rig := bench().armed())
    sent = len(rig.trace(SEND))
    rig.clock.time += 0.6
    stopped(rig, Cause.RIG_LOST, BRAKING)
    assert len(rig.trace(SEND)) == sent


def test_an_emergency_stop_outlasts_its_button_and_its_process_until_it_is_cleared(bench, tmp_path):
    rig = bench().armed()
    rig.twin.cabinet.strike("emergency_stop")
    rig.clock.sleep(0.1)
    with pytest.raises(RollyardError, match="still pressed"):
        rig.station.clear(rig.ticket)
    rig.job.close()

    rig = Bench(tmp_path).open()
    with rig.job:
        with pytest.raises(RollyardError, match=r"emergency stop.*rollyard robot clear"):
            rig.station.arm(rig.ticket)
        rig.station.clear(rig.ticket)
        assert not rig.station.standing(rig.rig).armed
        rig.station.arm(rig.ticket)
        under_way(rig)


def test_a_fault_that_the_arm_will_not_clear_stays(bench, monkeypatch):
    rig = bench().open()
    rig.twin.cabinet.strike("arm_fault")
    monkeypatch.setattr(rdk.Robot, "ClearFault", lambda self, timeout_sec: False)
    assert rig.station.look(rig.ticket).cause is Cause.ARM_FAULT
    with pytest.raises(RollyardError, match="still reports minor fault"):
        rig.station.clear(rig.ticket)
    assert rig.station.standing(rig.rig).latched


def test_the_table_may_be_at_another_height_than_the_arms_base(bench):
    rig = bench(arm={"table_height": -0.03}).armed()
    path, frames = rig.client.perform("stay", lambda at: [Leg(at.tcp, 0.1)])
    assert rig.trace(SEND)[-1]["pose"][2] == pytest.approx(path.tcp[-1, 2] - 0.03)
    assert frames[-1].reading.state.tcp[2] == pytest.approx(path.tcp[-1, 2], abs=0.001)
