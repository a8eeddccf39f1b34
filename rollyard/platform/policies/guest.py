"""A class with `act` in a Python of its own, which needs NumPy and no Rollyard."""

import os
import subprocess
import sys
import weakref
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from rollyard.platform.guests import programs
from rollyard.platform.guests.programs.guest_link import decode, encode

PROGRAMS = Path(programs.__file__).parent


class GuestError(Exception):
    """What the class raised, which its own process has already printed."""


def guest_variables(python: str) -> dict[str, str]:
    """Rollyard's own packages must not come before the guest's."""
    ours = os.pathsep.join(filter(None, sys.path)) if python == sys.executable else ""
    return {**os.environ, "PYTHONPATH": ours}


class Guest:
    """Stands for the Caller in that process."""

    def __init__(self, python: str, name: str, folder: Path, arguments: dict[str, Any]) -> None:
        self._python = python
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [python, "-u", PROGRAMS / "act_server.py", str(theirs.fileno()), str(os.getpid())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=guest_variables(python),
                start_new_session=True,
            )
        weakref.finalize(self, self._process.kill)
        self.method: str = self._call("make", name, str(folder), arguments)

    def reset(self, seed: int) -> None:
        self._call("reset", seed)

    def act(self, observations: list[Any], instructions: list[str]) -> Any:
        return self._call("act", observations, instructions)

    def _call(self, call: str, *arguments: Any) -> Any:
        try:
            self._pipe.send_bytes(encode([call, arguments]))
            answer = decode(self._pipe.recv_bytes())
        except (EOFError, ConnectionError):
            # Its memory is lost, so this process goes too, and both are started again.
            sys.exit(f"{self._python} ended with status {self._process.wait()}. Has it NumPy?")
        if "error" in answer:
            raise GuestError(answer["error"])
        return answer["value"]
