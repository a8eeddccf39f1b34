"""The twin on the wall clock, behind its actor. No deadline here can be reached by load alone."""

import signal
from itertools import groupby
from pathlib import Path

import psutil
import pytest
import ray
from commands import Command
from rigs import PATIENT, rig_file, trace

import rollyard
from rollyard.actors.rig import NAMESPACE, station_of
from rollyard.platform.evaluation.rig_run import RigRun
from rollyard.platform.worlds.real.rig_file import load_rig

SEND = "SendCartesianMotionForce"
LIMITS = PATIENT | {"max_step": 0.2, "max_turn_step": 1.5}
SETTINGS = {"image_size": 32, "sys0": {"max_age": 100}}


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    file = rig_file(tmp_path, limits=LIMITS)
    with station_of(load_rig(file), None):
        yield file


def job(rig, out, trials=1):
    return Command(
        *("evaluate", "--env", f"real:{rig}", "--policy", "teacher", "--trials", trials),
        *("--image-size", 32, "--set", "sys0.max_age=100", "--out", rig.parent / out),
        *("--address", ray.get_runtime_context().gcs_address),
    )


def status(rig):
    return rollyard.robot_status(rollyard.RobotStatusConfig(rig=rig))


def trial_is_moving(folder, attempt):
    events = trace(folder, "stage", SEND) if (folder / "trace").exists() else []
    staged = [index for index, each in enumerate(events) if each.get("attempt") == attempt]
    return bool(staged) and len(events) > staged[-1] + 10


@pytest.mark.slow
def test_a_users_policy_moves_the_twin(rig, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[1])
    config = {"env": f"real:{rig}", "policy": "policies_of_users:Counting", "trials": 1}
    result = rollyard.evaluate(rollyard.EvaluateConfig(**config, **SETTINGS, out=rig.parent / "r"))
    (episode,) = rollyard.EpisodeStore(rig.parent / "r")

    assert (result.env, result.results[0].trials, episode.info.origin) == ("twin:twin", 1, "twin")
    assert episode.info.rounds and all(view.frames.std() > 5 for view in episode.views.values())
    assert trace(rig.parent, "moving") and trace(rig.parent)[-1]["event"] == "disconnect"
    assert status(rig).holder is None


@pytest.mark.slow
def test_two_jobs_take_turns_and_their_commands_never_interleave(rig):
    first = job(rig, "a", trials=2)
    assert first.wait_until(lambda: status(rig).holder)
    first.process.send_signal(signal.SIGSTOP)  # until the second is in the queue
    second = job(rig, "b", trials=2)
    assert second.wait_until(lambda: status(rig).waiting)
    assert status(rig).holder.endswith("/a") and status(rig).waiting[0].endswith("/b")
    first.process.send_signal(signal.SIGCONT)

    assert [each.result()["results"][0]["trials"] for each in (first, second)] == [2, 2]
    assert f"process {first.process.pid}" in second.stderr
    events = [
        name
        for name, _ in groupby(e["event"] for e in trace(rig.parent, "connect", SEND, "disconnect"))
    ]
    assert events == ["connect", SEND, "disconnect"] * 2

    handover = trace(rig.parent, "disconnect")[0]["at"]
    a, b = (
        [at for each in RigRun(rig.parent / name).attempts for at in each.arrived_at]
        for name in "ab"
    )
    assert max(a) < handover < min(b)


@pytest.mark.slow
def test_a_killed_job_and_a_killed_actor_are_recorded_and_nothing_restarts(rig):
    rig_file(rig.parent, limits=LIMITS | {"client_timeout": 10, "lease_time": 15})
    killed = job(rig, "r")
    assert killed.wait_until(lambda: trial_is_moving(rig.parent, 1))
    killed.process.kill()
    killed.finish()

    orphaned = job(rig, "r")
    assert orphaned.wait_until(lambda: trial_is_moving(rig.parent, 2))
    actor = ray.get_actor("rig:twin", NAMESPACE)
    psutil.Process(ray.get(actor.__ray_call__.remote(lambda _: psutil.Process().pid))).kill()
    assert orphaned.finish() == 2 and "process has died" in orphaned.stderr
    with pytest.raises(ValueError, match="rig:twin"):
        ray.get_actor("rig:twin", NAMESPACE)
    assert not status(rig).armed and len(trace(rig.parent, "connect")) == 2

    result = job(rig, "r").result()
    assert [each["cause"] for each in result["rig"]["stops"]][:2] == ["client_lost", "rig_lost"]
    assert result["rig"]["stops"][0]["braking_s"] is not None
    assert result["results"][0]["trials"] == 1


@pytest.mark.long
def test_a_rigs_run_is_the_reference_for_a_larger_simulated_one(rig):
    ladder = {"policy": ["teacher", "teacher+bias=0.001", "teacher+bias=0.08"], "suite": "pilot"}
    for out, more in (("twin", {"env": f"real:{rig}", "trials": 2}), ("sim", {"trials": 8})):
        rollyard.evaluate(
            rollyard.EvaluateConfig(**ladder, **SETTINGS, **more, out=rig.parent / out)
        )

    found = rollyard.agree(rollyard.AgreeConfig(paths=[rig.parent / "twin", rig.parent / "sim"]))
    assert (found.envs, found.n, found.per_case.cases) == (["twin:twin", "sim"], 3, 6)
    assert [(each.paired, each.unpaired) for each in found.corrected] == [(2, 6)] * 3
    page = rollyard.report(rollyard.ReportConfig(paths=[rig.parent / "sim", rig.parent / "twin"]))
    assert "Agreement: sim against twin (twin)" in page.report.read_text()
