"""A private Ray: what it starts, where it listens, and how it ends."""

import os
import signal

import psutil
import pytest
from commands import Command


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
