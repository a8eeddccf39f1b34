import os
import signal

import psutil
from commands import Command

import rollyard

ARGUMENTS = ("collect", "--episodes", 24, "--image-size", 32, "--workers", 2)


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

    command = started()
    children = command.processes()
    command.process.kill()
    command.finish()
    psutil.wait_procs(children, timeout=60)
    assert command.processes() == []

    command = started()
    command.workers("_PartWriter.write")[0].kill()
    disturbed = command.result()

    assert disturbed["digest"] == Command(*ARGUMENTS, "--out", tmp_path / "calm").result()["digest"]
    assert disturbed["episodes"] == 24
    assert rollyard.verify(rollyard.VerifyConfig(path=tmp_path / "disturbed")).ok
