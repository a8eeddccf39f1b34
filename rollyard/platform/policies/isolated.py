"""A user's class in a process of its own, so that a hang or a crash costs one rollout."""

import fcntl
import os
import subprocess
import sys
import time
import weakref
from collections.abc import Sequence
from dataclasses import replace
from multiprocessing import Pipe
from multiprocessing.reduction import recv_handle
from pathlib import Path
from tempfile import TemporaryFile
from threading import Thread
from typing import IO

from rollyard.platform.core.episode import MOST_PRINTED, Outcome
from rollyard.platform.core.errors import RollyardError, without_secrets
from rollyard.platform.core.policy import Request
from rollyard.platform.policies.batcher import WholeRollouts
from rollyard.platform.policies.fingerprint import Fingerprint
from rollyard.platform.policies.loaded_files import UNSEEN, LoadedFiles
from rollyard.platform.policies.reply import FIRST_REPLY_PATIENCE, Reply
from rollyard.platform.policies.system_calls import watch
from rollyard.platform.policies.user_class import PolicyClass

_LOADING_TIME = 900.0  # s
_GRACE = 1.0  # s
_RESTARTED = "the policy's process was restarted"


class Isolated:
    """A fault is charged to a rollout only when that rollout caused it alone.

    When a batch hangs or dies, its rollouts start over as suspects, and are asked one at a time.
    """

    def __init__(self, made_of: PolicyClass, timeout: float) -> None:
        self._made_of, self._timeout = made_of, timeout
        self._output = TemporaryFile()  # noqa: SIM115 (it outlives each process)
        fcntl.fcntl(self._output, fcntl.F_SETFL, os.O_APPEND)
        weakref.finalize(self, self._output.close)
        self._suspects: set[str] = set()
        self._began = time.time()
        self._restarted = self._has_answered = False
        self._patience = FIRST_REPLY_PATIENCE
        self._start()

    @property
    def fingerprint(self) -> Fingerprint:
        found = self._files.look(self._process)
        if self._restarted and found.unknown == UNSEEN:
            return found.model_copy(update={"doubt": f"{_RESTARTED}, and {found.unknown}"})
        return found

    def with_files(self, found: Fingerprint, names: Sequence[str]) -> Fingerprint:
        """As if it had also read those of these files that are there."""
        files = self._files.digests([name for name in names if name not in found.files])
        return found.model_copy(update={"files": found.files | files})

    def close(self) -> None:
        self._stop()

    def respond(self, requests: Sequence[Request]) -> list[Reply]:
        alone = [row for row, each in enumerate(requests) if each.rollout in self._suspects]
        together = [row for row in range(len(requests)) if row not in alone]

        replies: dict[int, Reply] = {}
        for rows in (together, *([row] for row in alone)):
            replies.update(zip(rows, self._ask([requests[row] for row in rows]), strict=True))
        return [replies[row] for row in range(len(requests))]

    def _ask(self, requests: list[Request]) -> list[Reply]:
        return self._rollouts.pass_on(requests, self._call)

    def _call(self, requests: list[Request]) -> list[Reply]:
        timeout = self._timeout * (1 if self._has_answered else self._patience)
        try:
            self._pipe.send((requests, timeout))
            if not self._pipe.poll(timeout):
                return self._lost(requests, Outcome.HUNG)
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            timed_out = os.fstat(self._trace.fileno()).st_size > 0
            return self._lost(requests, Outcome.HUNG if timed_out else Outcome.CRASHED)

        self._has_answered, printed = True, self._printed()
        if isinstance(answer, RollyardError):
            raise answer
        if isinstance(answer, Reply) and len(requests) > 1:
            return [self._ask([each])[0] for each in requests]
        replies, fingerprint = answer if isinstance(answer, list) else [answer], self.fingerprint
        return [replace(each, fingerprint=fingerprint, printed=printed) for each in replies]

    def _printed(self) -> str:
        """It goes on to this process's own stderr too."""
        print(text := self._output_text(), end="", file=sys.stderr)
        return text

    def _output_text(self) -> str:
        """The end of what is new."""
        file = self._output.fileno()
        if not (size := os.fstat(file).st_size):
            return ""
        most = 3 * MOST_PRINTED  # an address that the cut goes through is known by its beginning
        text = os.pread(file, most, max(size - most, 0))
        os.ftruncate(file, 0)
        return without_secrets(text.decode(errors="replace"))[-MOST_PRINTED:]

    def _lost(self, requests: list[Request], fault: Outcome) -> list[Reply]:
        if fault is Outcome.HUNG and not self._has_answered:
            self._patience = 1  # it was not compiling
        os.write(self._output.fileno(), self._stacks(fault))
        fingerprint, status = self.fingerprint, self._stop()
        lost = Reply(fault=fault, fingerprint=fingerprint, printed=self._printed())
        self._restarted = True
        self._start()

        # A process that dies once may have been killed from outside.
        if len(requests) == 1 and fault is Outcome.HUNG:
            return [replace(lost, detail=f"no reply in {self._timeout:g} s", seconds=self._timeout)]
        if len(requests) == 1 and requests[0].rollout in self._suspects:
            return [replace(lost, detail=f"its process ended with status {status}")]
        self._suspects.update(each.rollout for each in requests)
        return [Reply(detail=_RESTARTED)] * len(requests)

    def _stacks(self, fault: Outcome) -> bytes:
        """Where it hung, which it says as it ends itself."""
        if fault is Outcome.HUNG:
            self._pipe.poll(_GRACE)
        return os.pread(self._trace.fileno(), MOST_PRINTED, 0)

    def _start(self) -> None:
        self._pipe, theirs = Pipe()
        self._trace = TemporaryFile()  # noqa: SIM115 (`_end` closes it)
        shared = (theirs.fileno(), self._trace.fileno())
        made_of = self._made_of
        folder = made_of.folder if made_of.folder.is_dir() else Path.cwd()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-uP", "-m", f"{__package__}.child", *map(str, shared)],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=shared,
                cwd=folder,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            )
        self._files = LoadedFiles(made_of.name.partition(":")[0], folder, self._began)
        self._process, self._has_answered = process.pid, False
        self._stop = weakref.finalize(self, _end, process, self._trace, self._files)
        self._rollouts = WholeRollouts(_RESTARTED)

        try:
            self._pipe.send(made_of)
            if self._pipe.recv():
                watching = (recv_handle(self._pipe), self._files)
                Thread(target=watch, args=watching, daemon=True).start()
            else:
                self._files.missed()
            has_loaded = self._pipe.poll(_LOADING_TIME)
            problem = self._pipe.recv() if has_loaded else made_of.refusal("it never loaded")
        except (EOFError, ConnectionError):
            problem = made_of.refusal(f"its process ended with status {process.wait()}")
        if problem:
            self._stop()
            printed = self._output_text()
            raise RollyardError(f"{problem}" + f" It printed:\n{printed.rstrip()}" * bool(printed))
        self._files.look(self._process)


def _end(process: subprocess.Popen, trace: IO[bytes], files: LoadedFiles) -> int:
    trace.close()
    process.kill()
    files.watching = False
    return process.wait()
