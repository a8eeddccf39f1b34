"""Each check of a rig, with the defect that it is there to find."""

import io

import numpy as np
import pytest

from rollyard.pipelines.robot.check import commission
from rollyard.platform.worlds.real.operator import Operator, Paused
from rollyard.platform.worlds.real.twin import rdk
from rollyard.platform.worlds.real.twin.software_camera import SoftwareCamera


def changing(owner, method, change):
    def plant(monkeypatch):
        def changed(self, *arguments):
            change(found := true(self, *arguments))
            return found

        true = getattr(owner, method)
        monkeypatch.setattr(owner, method, changed)

    return plant


def setting(owner, method, field, value):
    return changing(owner, method, lambda found: setattr(found, field, value))


def scalar_last(states):
    states.flange_pose = [*states.flange_pose[:3], *np.roll(states.flange_pose[3:], -1)]


def sagging(states):
    states.tcp_pose, states.flange_pose = (
        np.add(each, (0, 0, -0.006, 0, 0, 0, 0)).tolist()
        for each in (states.tcp_pose, states.flange_pose)
    )


def swapped_cameras(monkeypatch):
    true, other = SoftwareCamera.__init__, str.maketrans("12", "21")
    monkeypatch.setattr(
        SoftwareCamera,
        "__init__",
        lambda self, name, *rest: true(self, name.translate(other), *rest),
    )


def dropped_frames(monkeypatch):
    true = SoftwareCamera.send
    monkeypatch.setattr(
        SoftwareCamera, "send", lambda self, pixels, time: true(self, pixels, time // 0.2 * 0.2)
    )


pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("plant", "name", "message"),
    [
        (setting(rdk.Robot, "info", "model_name", "Rizon10"), "devices", "is a Rizon10"),
        (setting(rdk.Tool, "params", "tcp_location", [0, 0, 0.2, 1, 0, 0, 0]), "devices", "0.2"),
        (lambda patch: patch.setattr("flexivrdk.__version__", "2.1"), "devices", "1.9.x"),
        (dropped_frames, "cameras", "gives 5 frames a second"),
        (setting(rdk.Gripper, "params", "max_width", 0.085), "arming", "gripper.stroke is 0.1"),
        (changing(rdk.Robot, "states", scalar_last), "tcp", "Check the active tool"),
        (changing(rdk.Robot, "states", sagging), "axes", "from its goal"),
        (swapped_cameras, "views", "Check the serial numbers"),
        (lambda patch: patch.setattr(rdk.Gripper, "Move", lambda *_, **__: 0), "gripper", "at 100"),
    ],
)
def test_a_defect_fails_its_check_and_nothing_runs_after(bench, monkeypatch, plant, name, message):
    plant(monkeypatch)
    rig = bench(cameras={"wrist": {"fovy": 0.78}})
    *passed, last = commission(rig.client, Operator(rig.client, attended=False))
    assert all(each.ok for each in passed)
    assert (last.name, last.ok) == (name, False) and message in last.detail
    assert not rig.station.commissioning(rig.rig).passed


def test_a_wrong_lead_is_found_and_the_advice_puts_it_right(bench):
    rig = bench(arm={"lead": 0.2})
    last = commission(rig.client, Operator(rig.client, attended=False))[-1]
    assert (last.name, last.ok) == ("timing", False)
    rig.job.close()

    rig = bench(arm={"lead": float(last.detail.rpartition(" ")[2].rstrip("."))})
    assert all(each.ok for each in commission(rig.client, Operator(rig.client, attended=False)))


def test_the_operator_must_type_the_word_and_can_fail_an_axis(bench, monkeypatch):
    rig = bench()
    monkeypatch.setattr("sys.stdin", io.StringIO("\ny\ngo\n"))
    with pytest.raises(Paused):
        commission(rig.client, Operator(rig.client, attended=True))
    assert [each["event"] for each in rig.trace()] == ["connect"]

    monkeypatch.setattr("sys.stdin", io.StringIO(" ARM \nyes\nyes\nno\n"))
    last = commission(rig.client, Operator(rig.client, attended=True))[-1]
    assert (last.name, last.ok) == ("axes", False) and "own left" in last.detail
