import os
import signal
import time
from pathlib import Path

import exchanging
import psutil
import pytest
from commands import Command

import rollyard
from rollyard.platform.storage.store import Store

pytestmark = pytest.mark.slow

ARGUMENTS = ("collect", "--episodes", 24, "--image-size", 32, "--workers", 2)


def kill_driver(command):
    """Everything ends with it but Ray's two agents, which idle for a minute first."""
    children, agents = command.processes(), command.workers("DashboardAgent", "RuntimeEnvAgent")
    command.process.kill()
    command.finish()
    psutil.wait_procs(set(children) - set(agents), timeout=60)
    assert set(command.processes()) <= set(agents)
    for agent in command.processes():
        agent.kill()


def test_ctrl_c_a_killed_driver_and_a_killed_worker_lose_and_duplicate_nothing(tmp_path):
    def started():
        command = Command(*ARGUMENTS, "--out", tmp_path / "disturbed")
        assert command.wait_until(lambda: command.workers("_PartWriter.write"))
        return command

    command = started()
    os.killpg(command.process.pid, signal.SIGINT)  # as a terminal does
    assert command.finish() == 130
    assert "Traceback" not in command.stderr
    assert command.processes() == []

    kill_driver(started())

    command = started()
    command.workers("_PartWriter.write")[0].kill()
    disturbed = command.result()

    assert disturbed["digest"] == Command(*ARGUMENTS, "--out", tmp_path / "calm").result()["digest"]
    assert disturbed["episodes"] == 24
    assert rollyard.verify(rollyard.VerifyConfig(path=tmp_path / "disturbed")).ok


@pytest.mark.long
def test_a_training_ends_cleanly_on_either_signal_under_a_long_tmpdir(
    store, tmp_path, monkeypatch, request
):
    shards = exchanging.built(tmp_path / "shards", store.root, records=False)
    assert shards.clips
    (scratch := tmp_path / ("a slurm job's folder" * 5)).mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    arguments = ("train", "judge", tmp_path / "shards", "--out", tmp_path / "judge", "--batch", 2)
    arguments += ("--workers", 1, "--loaders", 1, "--steps", 10**7, "--checkpoint-every", 5)

    seen = set()
    for number in (signal.SIGINT, signal.SIGTERM):
        command = Command(*arguments)
        request.addfinalizer(command.process.terminate)
        assert command.wait_until(lambda: set(tmp_path.glob("judge/parts/*.json")) - seen)
        os.killpg(command.process.pid, number)
        assert command.finish() == 128 + number, command.stderr
        assert "Traceback" not in command.stderr and command.processes() == []
        seen.update(tmp_path.glob("judge/parts/*.json"))


def test_a_run_survives_its_policy_actor_its_worker_and_its_driver(tmp_path):
    arguments = ("evaluate", "--policy", "policies_of_users:Counting", "--trials", 200)
    arguments += ("--image-size", 32, "--workers", 1)
    run, tests = tmp_path / "disturbed", Path(__file__).parents[1]

    def parts():
        return len(list(run.glob("parts/*.json")))

    command = Command(*arguments, "--out", run, cwd=tests)
    for count, title in enumerate(("PolicyServer", "_PartWriter"), 1):
        assert command.wait_until(lambda count=count: parts() == count)
        time.sleep(0.5)
        command.workers(title)[0].kill()
    assert command.wait_until(lambda: parts() == 3)
    kill_driver(command)

    disturbed = Command(*arguments, "--out", run, cwd=tests).result()
    Command(*arguments, "--out", tmp_path / "calm", cwd=tests).result()
    assert Store(run).digest == Store(tmp_path / "calm").digest
    assert disturbed["results"][0]["outcomes"] == {"miss": 200}
    assert disturbed["infrastructure"]["a worker was restarted"] == 1
