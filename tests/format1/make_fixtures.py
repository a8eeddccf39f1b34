"""Makes `fixtures.tar.xz` and `expected.json` with the release of stored format 1, commit 403bafc.

    PYTHONPATH=CHECKOUT_OF_403bafc python make_fixtures.py /format1

It uses that commit's private modules and test helpers, and runs on no other. Do not run it to make
a failing test pass: the archive stands for data that users already have.

Manifests record absolute paths, so give a new folder whose name says nothing of the machine. It is
removed at the end. Everything is synthesised here, and the rig's verdicts are scripted.
"""

import io
import json
import lzma
import os
import re
import shutil
import sys
import tarfile
import tempfile
from contextlib import ExitStack, nullcontext, redirect_stdout, suppress
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import httpx
import numpy as np
import trimesh
import yaml
from rollyard.platform.real.clock import Clock
from rollyard.platform.real.station import Station
from rollyard.platform.store.output import Output

import rollyard
from rollyard.actors.session import ray_session
from rollyard.cli.main import main

HERE, RELEASE = Path(__file__).resolve().parent, Path(rollyard.__file__).parents[1]
sys.path += [str(RELEASE / "tests"), str(RELEASE / "benchmarks")]

import facts  # noqa: E402
import rigs  # noqa: E402
import sources  # noqa: E402
from commands import Command  # noqa: E402

SHORT = {"objects": [2, 2], "hold_time": 0.4}
PLAIN = SHORT | {"approach_share": 0, "keep_out_share": 0, "change_share": 0, "troubles": {}}
TROUBLES = ("empty_grasp", "position_error", "object_moves", "view_drops")
TASKS = {
    "plain": PLAIN,
    "objects": PLAIN | {"naming": {"shape": 1}},
    "varied": SHORT
    | {"objects": [2, 3], "naming": {"colour": 1, "reference": 1}, "noise": 0.005}
    | {"noise_share": 0.3, "approach_share": 0.2, "keep_out_share": 0.4, "change_share": 0.3}
    | {"troubles": dict.fromkeys(TROUBLES, 0.15)},
}
SUITE = {
    "scenes": 2,
    "conditions": [{"task": PLAIN | {"name": "short", "naming": {"colour": 1}, "time_limit": 4}}],
}
ARM = {
    "domain": "real",
    "delay": 0.1,
    "outcome": "success",
    "cameras": {name: {"key": f"observation.images.{name}"} for name in ("wrist", "front")},
    "action": [],
    "arm": {
        "position": {"key": "observation.state[0:3]", "unit": "m"},
        "rotation": {"key": "observation.state[3:6]", "form": "rotvec", "unit": "rad"},
        "opening": {"key": "observation.state[6]", "closed": 0.0, "open": 0.08},
        "stroke": 0.08,
        "T_base_frame": [0, 0, 0, 1, 0, 0, 0],
        "T_tool_tcp": [0, 0, 0, 1, 0, 0, 0],
    },
}
POLICY = """\
import numpy as np

from rollyard import Decision, Plan, Status


class Still:
    def decide(self, requests):
        return [self.one(request.observation) for request in requests]

    def one(self, now):
        if now.time > 0.7:
            return Decision(Status.COMPLETE)
        return Decision(Status.EXECUTE, Plan.of_actions(np.tile(now.state.vector[:3], (12, 1))))
"""


def run(line):
    print("rollyard", line, file=sys.stderr)
    with redirect_stdout(io.StringIO()) as printed:
        assert main([*line.split(), "--json"]) == 0, printed.getvalue()


def write_inputs():
    """What a user would have beside the outputs: settings, meshes and other people's formats."""
    inputs = Path("inputs")
    (inputs / "objects").mkdir(parents=True)
    files = {name: {"image_size": 32, "task": task} for name, task in TASKS.items()}
    for name, values in (files | {"suite": SUITE, "arm": ARM}).items():
        (inputs / f"{name}.yaml").write_text(yaml.safe_dump(values, sort_keys=False))
    (inputs / "still.py").write_text(POLICY)
    trimesh.creation.box((0.03, 0.04, 0.05)).export(inputs / "objects/brick.stl")
    trimesh.creation.cylinder(0.02, 0.05, sections=8).export(inputs / "objects/peg.obj")

    takes = sources.takes([30, 32, 28], (32, 32))
    for name, keys in (("vectors", ("state", "action", "front")), ("blind", ("state", "action"))):
        sources.replay_buffer(inputs / f"{name}.zarr", [{k: x[k] for k in keys} for x in takes])
    sources.robomimic(inputs / "lift.hdf5", sources.takes([60, 64, 62], (32, 32)))

    # Rows at 20 Hz, the front camera at 15 Hz and the wrist camera at 30 Hz.
    takes = sources.takes([90] * 3, (32, 48))
    time = np.arange(60) / 20
    for index, take in enumerate(takes):
        height = 0.03 + 0.1 * np.abs(time - 1.5)
        columns = (0.5 + 0.01 * time, 0.02 * index, height, np.pi, 0, 0, 0.08 - 0.05 * (time > 1.5))
        take["state"] = np.stack(np.broadcast_arrays(*columns), axis=1).astype(np.float32)
        take |= {"action": take["action"][:60], "front": take["front"][:45]}
        take |= {"front_times": np.arange(45) / 15, "wrist_times": np.arange(90) / 30}
    file = sources.lerobot(inputs / "arm", takes, fps=20) / "meta/info.json"
    info = json.loads(file.read_text())
    info["features"]["observation.state"]["shape"] = [7]
    file.write_text(json.dumps(info))


def make_data():
    run("collect --config inputs/plain.yaml --episodes 2 --out episodes")
    run("collect --config inputs/varied.yaml --episodes 4 --seed 19 --out episodes-varied")
    run(
        "collect --config inputs/objects.yaml --objects inputs/objects --views 3 --split test "
        "--episodes 1 --out episodes-objects"
    )
    run("perturb episodes --count 2 --mix boundary,slip --no-keep-near-misses --out failures")

    run("import inputs/vectors.zarr --fps 10 --splits train=2,test=1 --out import-vectors")
    run("import inputs/blind.zarr --fps 10 --out import-blind")
    run("import inputs/arm --mapping inputs/arm.yaml --out import-arm")
    run("import inputs/lift.hdf5 --out import-robomimic")

    run("build episodes-varied failures --general train=12,dev=4,test=4 --out shards")
    run("build import-arm --general train=0 --out shards-arm")
    for name in ("vectors", "robomimic"):
        run(f"build import-{name} --no-records --out shards-{name}")

    run("export failures --format lerobot --out export-lerobot")
    run("export failures --format robomimic --out export-robomimic.hdf5")


def make_unfinished():
    """As Ctrl-C leaves it: one part is committed, and the other is written but has no commit."""
    commit = Output.commit

    def first_only(output, part):
        if output.commits:
            raise KeyboardInterrupt
        commit(output, part)

    settings = yaml.safe_load(Path("inputs/plain.yaml").read_text())
    config = rollyard.CollectConfig(**settings, episodes=2, workers=2, out="unfinished")
    with mock.patch.object(Output, "commit", first_only), suppress(KeyboardInterrupt):
        rollyard.collect(config)


def make_models_and_runs():
    tiny = "--preset debug --workers 1"
    run(f"train sys1 shards {tiny} --steps 80 --batch 16 --out sys1")
    # Without decay, the unused rows of two word tables stay equal, and the archive holds them once.
    tiny += " --precision bf16 --weight-decay 0 --set models.world.patch=4"
    run(f"train world shards {tiny} --steps 12 --out world")
    run(f"train world shards-vectors shards-arm shards-robomimic {tiny} --out world-imported")
    run(f"train judge shards {tiny} --out judge")
    run("calibrate world episodes failures --replays 2 --workers 1 --out calibration")

    suite = "--suite inputs/suite.yaml --workers 1"
    run(f"evaluate --policy teacher teacher+bias=0.08 sys1:sys1 {suite} --out run-sim")
    run(
        f"evaluate --policy sys1:sys1 --env world:world {suite} --trials 3 "
        "--calibration calibration --paired run-sim --out run-world"
    )
    shutil.copy("inputs/still.py", ".")
    run(
        "evaluate --policy still:Still --env world:world-imported --starts import-vectors "
        "--trials 2 --workers 1 --out run-starts"
    )
    Path("still.py").unlink()


def make_rig_runs():
    """On the twin, with a clock that moves only when something sleeps, and without Ray."""
    faults = [{"kind": "camera_frozen", "attempt": 2}]
    rigs.rig_file(Path("inputs"), twin={"trace": None, "faults": faults})
    clock = rigs.ManualClock()
    with ExitStack() as stack:
        state = stack.enter_context(tempfile.TemporaryDirectory())
        station = nullcontext(Station(clock))
        for patch in (
            mock.patch.dict(os.environ, XDG_STATE_HOME=state),
            mock.patch(
                "rollyard.platform.policies.trusted.time", SimpleNamespace(perf_counter=clock.now)
            ),
            *(
                mock.patch.object(Clock, name, getattr(clock, name))
                for name in ("now", "epoch", "sleep", "every")
            ),
            *(
                mock.patch(f"rollyard.pipelines.robot.{module}.station_of", lambda *_: station)
                for module in ("check", "freeze", "evaluate")
            ),
        ):
            stack.enter_context(patch)

        run("robot check inputs/rig.yaml")
        suite = yaml.safe_dump(SUITE).replace("time_limit: 4", "time_limit: 14")
        Path("inputs/rig-suite.yaml").write_text(suite)
        for name in ("run-rig", "run-rig-unjudged"):
            run(
                "robot freeze inputs/rig.yaml --policy teacher --suite inputs/rig-suite.yaml "
                f"--image-size 32 --out {name}"
            )
            # The camera freezes in the first sitting, so one attempt is not counted.
            for typed in ("arm\ngo\ngo\nquit\n", "arm\ngo\n"):
                with mock.patch("sys.stdin", io.StringIO(typed)):
                    run(f"evaluate --config {name}/evaluate.yaml --attended")

    command = Command("robot", "judge", "run-rig", "--judge", "script")
    url = re.search(r"http://127\.0\.0\.1:\S+", command.process.stderr.readline())[0]
    for path in ("video/0/slip", "video/0/success", "video/1/not_lifted", "finish"):
        httpx.post(url + path, timeout=60, trust_env=False).raise_for_status()
    assert command.result()["ok"]


def pack(folder):
    def anonymous(member):
        if "__pycache__" in member.name:
            return None
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(HERE / "fixtures.tar.xz", "w:xz", preset=9 | lzma.PRESET_EXTREME) as archive:
        for each in sorted(folder.iterdir()):
            archive.add(each, each.name, filter=anonymous)


def write_expected():
    """From a copy in another folder, as the tests will read it."""
    with tempfile.TemporaryDirectory() as folder:
        facts.unpack(folder)
        paths = (each for each in sorted(Path(folder).iterdir()) if each.name in facts.NAMES)
        found = {each.name: facts.facts_of(each) for each in paths}
    # A list of plain values stays on one line.
    text = json.dumps(found, indent=1, ensure_ascii=False)
    text = re.sub(r"\[\n[^\[\]{}]*\]", lambda flat: re.sub(r"\n *", "", flat[0]), text)
    (HERE / "expected.json").write_text(text + "\n", "utf-8")


if __name__ == "__main__":
    os.environ |= {"LOGNAME": "user", "OMP_NUM_THREADS": "1"}
    work = Path(sys.argv[1]).resolve()
    work.mkdir()
    os.chdir(work)
    write_inputs()
    make_rig_runs()
    with ray_session(None):
        make_data()
        make_unfinished()
        make_models_and_runs()
    pack(work)
    os.chdir(HERE)
    shutil.rmtree(work)
    write_expected()
