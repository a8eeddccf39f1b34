"""`kill -9` at random moments of collect, perturb and build, against undisturbed digests."""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import rollyard

_WORKER_TITLES = ("_PartWriter.write", "Map(build)")


def start(arguments: list[str], out: Path) -> psutil.Popen:
    command = [sys.executable, "-m", "rollyard", *arguments, "--out", out]
    return psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def busy_workers(driver: psutil.Popen) -> list[psutil.Process]:
    found = []
    with suppress(psutil.Error):
        for child in driver.children(recursive=True):
            with suppress(psutil.Error):
                words = " ".join(child.cmdline())
                found += [child] * any(title in words for title in _WORKER_TITLES)
    return found


def wait_for_workers(driver: psutil.Popen) -> list[psutil.Process]:
    while driver.poll() is None and not (workers := busy_workers(driver)):
        time.sleep(0.05)
    return workers if driver.poll() is None else []


def undisturbed(arguments: list[str], out: Path) -> float:
    """The seconds from the first busy worker to the end."""
    driver = start(arguments, out)
    wait_for_workers(driver)
    began = time.perf_counter()
    if driver.wait():
        raise SystemExit(f"rollyard {arguments[0]} failed")
    return time.perf_counter() - began


def disturbed(arguments: list[str], out: Path, victim: str, after: float) -> bool:
    """Whether the kill landed. Either way the same command then runs again."""
    driver = start(arguments, out)
    wait_for_workers(driver)
    time.sleep(after)
    landed = False
    if workers := wait_for_workers(driver):
        with suppress(psutil.NoSuchProcess):
            (driver if victim == "driver" else workers[0]).kill()
            landed = True
    driver.wait()
    start(arguments, out).wait()
    return landed


def state_of(out: Path) -> tuple[str, int, bool]:
    found = rollyard.inspect(rollyard.InspectConfig(path=out))
    whole = found.finished and rollyard.verify(rollyard.VerifyConfig(path=out)).ok
    return found.digest, found.episodes, whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    chance = random.Random(options.seed)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Two parts for each worker, so that some kills come after a commit.
        episodes = 66 * options.workers
        lines = (
            f"collect --episodes {episodes} --image-size 32 --set task.hold_time=0.4",
            f"perturb {folder}/collect --count 66 --mix offset=1,slip=1 --set offset=[0.05,0.09]",
            f"build {folder}/collect {folder}/perturb --general train=40,dev=0,test=0",
        )
        commands = [f"{line} --workers {options.workers}".split() for line in lines]
        seconds = [undisturbed(each, folder / each[0]) for each in commands]

        kills = same = 0
        while kills < options.kills:
            arguments, after = commands[kills % 3], chance.uniform(0, seconds[kills % 3])
            victim, out = ("driver", "worker")[kills % 2], folder / "disturbed"
            if disturbed(arguments, out, victim, after):
                agrees = state_of(out) == state_of(folder / arguments[0])
                kills, same = kills + 1, same + agrees
                print(arguments[0], victim, f"{after:.1f} s", agrees, file=sys.stderr, flush=True)
            shutil.rmtree(out)

    print(json.dumps({"kills": kills, "same_digest": same}))
    raise SystemExit(same != kills)


if __name__ == "__main__":
    main()
