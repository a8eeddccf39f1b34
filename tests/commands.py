"""The `rollyard` command as a user runs it, watched from outside."""

import json
import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress

import psutil

from rollyard.cli.main import main


class Command:
    """Every process that it starts inherits a mark, so even orphans can be told from others."""

    def __init__(self, *arguments, cwd=None):
        self._mark = uuid.uuid4().hex
        self.process = subprocess.Popen(
            [sys.executable, "-m", "rollyard", *map(str, arguments), "--json"],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            cwd=cwd,
            env=os.environ | {"TEST_COMMAND_MARK": self._mark, "SPT_NOENV": "1"},
            start_new_session=True,
            # A shell's background job ignores SIGINT, and its children would too.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self._seen = set()

    def processes(self):
        with suppress(psutil.Error):
            self._seen |= set(psutil.Process(self.process.pid).children(recursive=True))
        alive = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                ours = (
                    process in self._seen
                    or process.environ().get("TEST_COMMAND_MARK") == self._mark
                )
                if ours and process.status() != psutil.STATUS_ZOMBIE:
                    alive.append(process)
        return alive

    def workers(self, *titles):
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                if any(title in " ".join(process.cmdline()) for title in titles):
                    found.append(process)
        return found

    def wait_until(self, condition):
        """False if the command ended first."""
        while self.process.poll() is None:
            if condition():
                return True
            time.sleep(0.1)
        return False

    def finish(self):
        self.stdout, self.stderr = self.process.communicate(timeout=900)
        return self.process.returncode

    def result(self):
        assert self.finish() == 0, self.stderr
        return json.loads(self.stdout)


def run_here(capfd, line, fails=False):
    """In this process. Gives the command's JSON; or with `fails`, its message."""
    code, (out, err) = main([*line.split(), "--json"]), capfd.readouterr()
    assert code == 2 * fails, err
    return err if fails else json.loads(out)
