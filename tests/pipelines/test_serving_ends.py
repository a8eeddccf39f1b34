"""The commands that serve until they are told to end."""

import os
import signal
import time

import psutil
import pytest
from commands import Command


def other_threads(pid):
    return [each.id for each in psutil.Process(pid).threads() if each.id != pid]


@pytest.mark.parametrize("name, number", [("view", signal.SIGINT), ("serve", signal.SIGTERM)])
def test_a_signal_ends_it_whichever_thread_is_handed_it(name, number, store, sys1, request):
    command = Command(name, {"view": store.root, "serve": f"sys1:{sys1}"}[name], "--port", 0)
    request.addfinalizer(command.process.kill)
    next(line for line in command.process.stderr if "Ctrl-C" in line or "ws://" in line)
    time.sleep(0.5)  # so that the main thread has gone to sleep

    os.kill(other_threads(command.process.pid)[-1], number)  # Linux prefers the thread so named

    assert command.process.wait(timeout=60) == 0
