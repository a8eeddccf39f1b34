"""Time and peak memory of `rollyard build` at 200 and at 2,000 episodes.

Memory is the proportional set size of the command and all of its Ray processes together.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import rollyard


def memory_of(process: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                total += each.memory_full_info().pss
    return total


def measure_build(store: Path, out: Path) -> dict[str, float]:
    command = [sys.executable, "-m", "rollyard", "build", store, "--out", out, "--workers", "2"]
    began, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, memory_of(process))
            time.sleep(0.5)
    if process.returncode:
        raise SystemExit(process.returncode)
    return {"seconds": round(time.perf_counter() - began, 1), "peak_mb": round(peak / 1e6)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=200, help="the smaller size")
    small = parser.parse_args().episodes

    figures = {}
    with tempfile.TemporaryDirectory() as name:
        for count in (small, 10 * small):
            rollyard.collect(rollyard.CollectConfig(out=Path(name, "episodes"), episodes=count))
            figures[count] = measure_build(Path(name, "episodes"), Path(name, f"shards{count}"))

    ratios = {
        key: round(figures[10 * small][key] / value, 2) for key, value in figures[small].items()
    }
    print(json.dumps(figures | {"ratios": ratios}))


if __name__ == "__main__":
    main()
