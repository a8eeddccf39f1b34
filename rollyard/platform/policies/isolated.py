"""A user's class in a process of its own, so that a hang or a crash costs one rollout."""

import os
import subprocess
import sys
import weakref
from collections.abc import Sequence
from multiprocessing import Pipe
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.policy import Request
from rollyard.platform.policies.batcher import WholeRollouts
from rollyard.platform.policies.reply import Reply

_LOADING_TIME = 900.0  # s
_RESTARTED = "the policy's process was restarted"


class Isolated:
    """A fault is charged to a rollout only when that rollout caused it alone.

    When a batch hangs or dies, its rollouts start over as suspects, and are asked one at a time.
    """

    def __init__(self, name: str, folder: Path, timeout: float) -> None:
        self._name, self._folder, self._timeout = name, folder, timeout
        self._suspects: set[str] = set()
        self._start()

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
        try:
            self._pipe.send(requests)
            if not self._pipe.poll(self._timeout):
                return self._lost(requests, Outcome.HUNG)
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            timed_out = os.fstat(self._trace.fileno()).st_size > 0
            return self._lost(requests, Outcome.HUNG if timed_out else Outcome.CRASHED)

        if isinstance(answer, list):
            return answer
        return [answer] if len(requests) == 1 else [self._ask([each])[0] for each in requests]

    def _lost(self, requests: list[Request], fault: Outcome) -> list[Reply]:
        status = self._stop()
        self._start()

        # A process that dies once may have been killed from outside.
        if len(requests) == 1 and fault is Outcome.HUNG:
            detail = f"no reply in {self._timeout:g} s"
            return [Reply(fault=fault, detail=detail, seconds=self._timeout)]
        if len(requests) == 1 and requests[0].rollout in self._suspects:
            return [Reply(fault=fault, detail=f"its process ended with status {status}")]
        self._suspects.update(each.rollout for each in requests)
        return [Reply(detail=_RESTARTED)] * len(requests)

    def _start(self) -> None:
        self._pipe, theirs = Pipe()
        self._trace = TemporaryFile()  # noqa: SIM115 (`_end` closes it)
        shared = (theirs.fileno(), self._trace.fileno())
        arguments = map(str, (*shared, self._name, self._folder, self._timeout))
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.child", *arguments],
                stdin=subprocess.DEVNULL,
                pass_fds=shared,
                cwd=self._folder if self._folder.is_dir() else None,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            )
        self._stop = weakref.finalize(self, _end, process, self._trace)
        self._rollouts = WholeRollouts(_RESTARTED)

        try:
            problem = self._pipe.recv() if self._pipe.poll(_LOADING_TIME) else "it never loaded"
        except EOFError:
            problem = f"its process ended with status {process.wait()}"
        if problem:
            self._stop()
            raise RollyardError(
                f"Cannot make policy {self._name}: {problem}. The module must be installed or in "
                f"{self._folder}, and the class must take no arguments and have "
                "decide(requests) or act(observation)."
            )


def _end(process: subprocess.Popen, trace: IO[bytes]) -> int:
    trace.close()
    process.kill()
    return process.wait()
