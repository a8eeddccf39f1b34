"""A private Ray: what it starts, where it listens, and how it ends."""

import errno
import os
import signal
import subprocess

import psutil
import pytest
from commands import Command

from rollyard import RollyardError
from rollyard.actors import session


@pytest.mark.parametrize(
    "send",
    [pytest.param(os.kill, marks=pytest.mark.slow), os.killpg],
    ids=["as kill does", "as Slurm does"],
)
def test_sigterm_ends_a_huge_collection_cleanly_under_a_long_tmpdir(
    send, tmp_path, monkeypatch, request
):
    (scratch := tmp_path / ("slurm-" * 20)).mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    arguments = ("collect", "--episodes", 10**7, "--image-size", 32, "--workers", 1)
    command = Command(*arguments, "--out", tmp_path / "out")
    request.addfinalizer(command.process.terminate)
    assert command.wait_until(lambda: command.workers("_PartWriter.write")), command.finish()

    assert psutil.Process(command.process.pid).memory_info().rss < 600e6
    assert any(scratch.glob("rollyard-*/session_*/logs"))
    assert not command.workers("dashboard.py"), "the API server asks for cloud metadata"
    listening = [
        each.laddr.ip.removeprefix("::ffff:")
        for process in command.workers("gcs_server", "raylet", "Agent", "_PartWriter")
        for each in process.net_connections()
        if each.status == psutil.CONN_LISTEN
    ]
    assert set(listening) == {"127.0.0.1"}

    send(command.process.pid, signal.SIGTERM)
    assert command.finish() == 143, command.stderr
    assert command.stderr.endswith("The same command goes on from what was committed.\n")
    assert "Traceback" not in command.stderr and "SIGTERM" not in command.stderr
    assert command.processes() == [] and not any(scratch.iterdir())


def test_a_process_that_ends_while_it_is_waited_for_does_not_fail_the_command(monkeypatch):
    def gone(*_, **__):
        raise OSError(errno.ENOENT, "as pidfd_open may")

    earlier = set(psutil.Process().children())
    child = subprocess.Popen(["sleep", "60"])
    monkeypatch.setattr(session, "_is_rays", lambda process: process.pid == child.pid)
    monkeypatch.setattr(session.ray, "shutdown", lambda: None)
    monkeypatch.setattr(psutil.Process, "wait", gone)
    session._shut_down(earlier)
    assert child.wait(10) == -signal.SIGKILL


def test_rays_memory_monitor_gives_a_short_message_with_the_remedy(monkeypatch):
    monkeypatch.setattr(session.ray, "is_initialized", lambda: True)
    with pytest.raises(RollyardError, match="lower --workers"), session.ray_session(None):
        raise session.ray.exceptions.OutOfMemoryError("7 worker(s) were killed")
