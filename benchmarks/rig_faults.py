"""Seconds from each injected fault to the twin's standstill, on the wall clock.

The standstill is read from the twin's physics, and the cause from the run that `evaluate` wrote.
Last, two jobs compete for the rig.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from itertools import groupby
from pathlib import Path
from typing import Any

import ray
import yaml
from rig_policies import STRUCK

import rollyard
from rollyard.actors.rig import station_of
from rollyard.platform.evaluation.rig_run import RigRun
from rollyard.platform.worlds.real.rig_file import load_rig

_HERE = Path(__file__).parent
_SEND = "SendCartesianMotionForce"
_AFTER = 0.9  # s into a trial
# For each fault, its policy and the stated time to a standstill (s).
_FAULTS = {
    "client_killed": ("Sweep", 0.8),
    "ctrl_c": ("Sweep", 0.3),
    "camera_frozen": ("Sweep", 0.6),
    "arm_fault": ("Sweep", 0.3),
    "emergency_stop": ("Sweep", 0.3),
    "late_plan": ("Late", 1.3),
    "outside_the_rigs_box": ("OutsideTheRigsBox", 0.4),
    "outside_sys0s_box": ("OutsideSys0sBox", 0.5),
    "nan": ("NotANumber", 0.4),
}
_SIGNALS = {"client_killed": signal.SIGKILL, "ctrl_c": signal.SIGINT}


class Lab:
    def __init__(self, folder: Path, fault: str | None = None) -> None:
        self.folder, self.rig = folder, folder / "rig.yaml"
        folder.mkdir()
        shutil.copy(_HERE / "rig_policies.py", folder)
        (folder / "trace").touch()
        faults = [{"kind": fault, "attempt": 1, "after": _AFTER}] if fault else []
        rig = yaml.safe_load((_HERE.parent / "cluster/rigs/twin.yaml").read_text())
        twin = {"trace": str(folder / "trace"), "faults": faults}
        self.rig.write_text(yaml.safe_dump(rig | {"twin": twin}))

    def evaluate(self, policy: str, out: str, seed: int, trials: int = 1) -> subprocess.Popen:
        flags = {"env": f"real:{self.rig}", "policy": f"rig_policies:{policy}", "out": out}
        flags |= {"trials": str(trials), "seed": str(seed), "image-size": "128"}
        flags["address"] = ray.get_runtime_context().gcs_address
        return subprocess.Popen(
            [
                sys.executable,
                "-m",
                "rollyard",
                "evaluate",
                *(f"--{k}={v}" for k, v in flags.items()),
            ],
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            stderr=(self.folder / f"{out}.log").open("a"),
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def trace(self, *events: str, after: float = 0) -> list[dict[str, Any]]:
        lines = (self.folder / "trace").read_text().split("\n")[:-1]
        return [e for e in map(json.loads, lines) if e["event"] in events and e["at"] > after]


def inject(folder: Path, fault: str, seed: int) -> dict[str, Any]:
    policy = _FAULTS[fault][0]
    in_the_twin = policy == "Sweep" and fault not in _SIGNALS
    lab = Lab(folder, fault if in_the_twin else None)
    job = lab.evaluate(policy, "run", seed)
    if fault in _SIGNALS:
        while job.poll() is None and not (folder / STRUCK).exists():
            time.sleep(0.02)
        struck = time.time()
        job.send_signal(_SIGNALS[fault])
    job.wait()

    if in_the_twin:
        struck = lab.trace("fault")[0]["at"]
    elif fault not in _SIGNALS:
        struck = float((folder / STRUCK).read_text().split()[0])
    if fault == "client_killed":  # the same command again finds the attempt, and records it
        lab.evaluate(policy, "run", seed).wait()
    rollyard.robot_clear(rollyard.RobotClearConfig(rig=lab.rig))

    # The first call to Stop ends this take, and the next call of any of these begins another.
    halted = lab.trace("Stop", after=struck)[0]["at"]
    resumed = lab.trace("Stop", "Enable", "disconnect", after=halted)[0]["at"]
    moving = [each for each in lab.trace("moving") if each["at"] < resumed]
    run = RigRun(folder / "run")
    stop = run.attempts[0].stop
    return {
        "seconds": moving[-1]["at"] - struck,
        "speed": [each for each in moving if each["at"] <= struck][-1]["speed"],
        "cause": str(stop.cause if stop else run.episodes[0].info.outcome),
    }


def compete(folder: Path) -> dict[str, Any]:
    lab = Lab(folder)
    jobs = [lab.evaluate("Sweep", name, 0, trials=3) for name in "ab"]
    assert [job.wait() for job in jobs] == [0, 0]

    arrivals = sorted(
        (at, name)
        for name in "ab"
        for each in RigRun(folder / name).attempts
        for at in each.arrived_at
    )
    seen = [each["event"] for each in lab.trace("connect", _SEND, "disconnect")]
    return {
        "commands": len(arrivals),
        "order_of_jobs": [name for name, _ in groupby(name for _, name in arrivals)],
        "set_points": seen.count(_SEND),
        "seen_by_the_arm": [name for name, _ in groupby(seen)],
        "one_was_told_who_held_it": any(
            "held by" in log.read_text() for log in folder.glob("*.log")
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--faults", nargs="*", choices=_FAULTS, default=[*_FAULTS])
    parser.add_argument("--compete", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()

    figures: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = scratch
        with station_of(load_rig(_HERE.parent / "cluster/rigs/twin.yaml"), None):
            for fault in options.faults:
                seeds = range(options.repeats)
                runs = [inject(Path(scratch, f"{fault}{seed}"), fault, seed) for seed in seeds]
                figures[fault] = {
                    "stated_s": _FAULTS[fault][1],
                    "seconds": [round(each["seconds"], 2) for each in runs],
                    "speed_when_struck": [round(each["speed"], 2) for each in runs],
                    "recorded_as": sorted({each["cause"] for each in runs}),
                }
                print(fault, figures[fault], file=sys.stderr)
            if options.compete:
                figures["two_jobs"] = compete(Path(scratch, "compete"))
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
