"""Starts an environment's process, makes calls to it, and explains its failures."""

import os
import signal
import subprocess
import sys
import weakref
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from unittest.mock import patch

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.world import LostError
from rollyard.platform.guests.programs import env_server
from rollyard.platform.guests.programs.guest_link import decode, encode
from rollyard.platform.worlds.mujoco.render_backend import INSTALL_GL, Backend

_LOADING_TIME = 600.0  # s, for a call that may have to make an environment
_CLOSING_TIME = 5.0  # s
_GRACE = 5.0  # s that the process gets to end itself, and so to say where it hung


@dataclass(frozen=True)
class Launch:
    """How to start the process."""

    name: str  # as the user wrote it
    python: str
    is_built: bool  # by Rollyard, with all that the environment needs
    folder: Path | None  # where the user's modules are
    renderer: Backend
    timeout: float  # s, for one step
    settings: dict[str, Any]  # for `env_server.Server`


class EnvProcess:
    """`ask` does not wait, so that several processes can work at once. `answer` does."""

    def __init__(self, launch: Launch) -> None:
        self._launch, self._seconds = launch, 0.0
        self._pipe, theirs = Pipe()
        self._trace = TemporaryFile()  # noqa: SIM115 (`_end` closes it)
        shared = (theirs.fileno(), self._trace.fileno())
        folder = launch.folder if launch.folder and launch.folder.is_dir() else None
        with theirs:
            self._process = subprocess.Popen(
                [launch.python, "-u", env_server.__file__, *map(str, (*shared, os.getpid()))],
                stdin=subprocess.DEVNULL,
                stdout=2,  # our own output may be JSON
                pass_fds=shared,
                cwd=folder,
                env=_variables(launch),
                start_new_session=True,
            )
        self._end = weakref.finalize(self, _end, self._process, self._pipe, self._trace)
        self._send(launch.settings | {"folder": folder and str(folder)})

    def call(self, call: str, argument: Any) -> Any:
        self.ask(call, argument)
        return self.answer()

    def ask(self, call: str, argument: Any, steps: int | None = None) -> None:
        """A call of so many `steps` has that many times the time of one."""
        timeout = self._launch.timeout
        self._seconds = max(_LOADING_TIME, timeout) if steps is None else timeout + steps
        self._send([call, [argument], self._seconds])

    def answer(self) -> Any:
        try:
            if not self._pipe.poll(self._seconds + _GRACE):
                raise self._lost()
            answer = decode(self._pipe.recv_bytes())
        except (EOFError, ConnectionError):
            raise self._lost() from None

        if "value" in answer:
            return answer["value"]
        self._end()
        if "unfit" in answer:
            raise RollyardError(f"Cannot use {self._launch.name}: {answer['unfit']}.")
        raise RollyardError(f"{self._launch.name} raised {answer['error']}. {self._remedy(answer)}")

    def close(self) -> None:
        """Lets the environments close themselves first."""
        if self._end.alive:
            self._send(["close", [], _CLOSING_TIME])
            self._pipe.poll(_CLOSING_TIME)
            self._end()

    def _send(self, message: Any) -> None:
        with suppress(ConnectionError):  # `answer` says why the process has gone
            self._pipe.send_bytes(encode(message))

    def _lost(self) -> LostError:
        self._trace.seek(0)
        trace = self._trace.read().decode(errors="replace")
        try:
            status = self._process.wait(1)
        except subprocess.TimeoutExpired:
            status = None
        self._end()

        # The main thread's stack comes last, with its innermost call first.
        lines = trace.rpartition("(most recent call first):")[2].split("\n")
        place = f", in {lines[1].strip()}" if len(lines) > 1 else ""
        if status is None or trace.startswith("Timeout"):
            return LostError(
                f"{self._launch.name} gave no answer in {self._seconds:g} s{place}. "
                "If it is only slow, raise `timeout` in its config."
            )
        ending = f"by {signal.Signals(-status).name}" if status < 0 else f"with status {status}"
        return LostError(
            f"The process of {self._launch.name} ended {ending}{place}. Check that "
            f"{self._launch.python} has NumPy and Gymnasium, and runs it in a plain loop."
        )

    def _remedy(self, failure: dict[str, Any]) -> str:
        launch = self._launch
        if failure["missing"] == "gymnasium":
            package = "'rollyard[gym]'" if launch.python == sys.executable else "gymnasium"
            return f"Install it: {launch.python} -m pip install {package}"
        if "OpenGL" in failure["error"]:
            return f"It cannot draw with {launch.renderer}. On Debian, run: {INSTALL_GL}"
        if failure["error"].startswith(("NameNotFound", "NamespaceNotFound")):
            return "Write gym:MODULE:ID, with the module that registers it."
        if failure["error"].startswith(("ModuleNotFound", "DependencyNotInstalled")):
            folder = f", or put it in {launch.folder}" if launch.folder else ""
            return f"Install what is missing for {launch.python}{folder}."
        return "Correct the environment or its config, and run the same command again."


class EnvHere:
    """As an EnvProcess, but in this process, where a debugger can reach it."""

    def __init__(self, launch: Launch) -> None:
        sys.path.insert(0, str(launch.folder))
        self._server, self._variables = env_server.Server(launch.settings), _variables(launch)

    def call(self, call: str, argument: Any) -> Any:
        with patch.dict(os.environ, self._variables):
            return decode(encode(getattr(self._server, call)(argument)))

    def ask(self, call: str, argument: Any, steps: int | None = None) -> None:
        self._answer = self.call(call, argument)

    def answer(self) -> Any:
        return self._answer

    def close(self) -> None:
        self._server.close()


def _variables(launch: Launch) -> dict[str, str]:
    """Rollyard's workers keep MuJoCo from loading GL, and an environment counts on it to."""
    ours: dict[str, str] = {"MUJOCO_GL": launch.renderer, "PYOPENGL_PLATFORM": launch.renderer}
    if launch.python == sys.executable:
        ours["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
    elif launch.is_built:
        ours["PYTHONPATH"] = ""  # or another MuJoCo could come before the pinned one
    defaults = {
        "LP_NUM_THREADS": "0",
        "SDL_VIDEODRIVER": "dummy",
        "PYGAME_HIDE_SUPPORT_PROMPT": "1",
    }
    if launch.renderer == "egl" and os.environ.get("CUDA_VISIBLE_DEVICES"):
        defaults |= _egl_device()
    return defaults | dict(os.environ) | ours


@cache
def _egl_device() -> dict[str, str]:
    """The GPU that Ray gave this worker. Another process asks, so that this one loads no GL."""
    program = (
        "import os; from mujoco.egl import EGL; "
        "from rollyard.platform.worlds.mujoco.gl_context import choose_egl_device; "
        "choose_egl_device(EGL); "
        "print(os.environ.get('MUJOCO_EGL_DEVICE_ID', ''))"
    )
    found = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | {"MUJOCO_GL": "disable", "PYOPENGL_PLATFORM": "egl"},
        capture_output=True,
        text=True,
    ).stdout.strip()
    return {"MUJOCO_EGL_DEVICE_ID": found} if found else {}


def _end(process: subprocess.Popen, pipe: Connection, trace: IO[bytes]) -> None:
    """Ends whatever the environment has started, too."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    pipe.close()
    trace.close()
