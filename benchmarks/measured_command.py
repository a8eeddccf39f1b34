"""A `rollyard` command's result, with its time and its peak memory.

Memory is the proportional set size of the command and all of its Ray processes together.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import Any

import psutil


def measured(*arguments: object) -> tuple[dict[str, Any], dict[str, float]]:
    command = [sys.executable, "-m", "rollyard", *map(str, arguments), "--json"]
    began, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as said, psutil.Popen(command, stdout=said) as process:
        while process.poll() is None:
            peak = max(peak, _memory_of(process))
            time.sleep(0.25)
        if process.returncode:
            raise SystemExit(process.returncode)
        said.seek(0)
        cost = {"seconds": round(time.perf_counter() - began, 1), "peak_mb": round(peak / 1e6)}
        return json.load(said), cost


def result_of(*arguments: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "rollyard", *map(str, arguments), "--json"]
    return json.loads(subprocess.check_output(command))


def _memory_of(process: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                total += each.memory_full_info().pss
    return total
