"""Someone who follows the docs on a small machine.

An example is used as written. The public functions behind the commands are wrapped, so that the
config that an example makes is cut down before it runs, or stopped if it needs more than this
machine. The files that an example assumes are in `GIVEN`, mostly as fixtures of format 1.
"""

import json
import re
import runpy
import shlex
import shutil
from inspect import isfunction
from pathlib import Path

import pytest

import rollyard

# A path that examples read, and the fixture that stands for it unless the block has made it.
GIVEN = {
    "scenes.yaml": "inputs/plain.yaml",
    "rates.csv": "rates.csv",
    "pusht.zarr": "inputs/vectors.zarr",
    "data/pusht": "import-vectors",
    **dict.fromkeys(("data/episodes", "out/first/episodes"), "episodes"),
    **dict.fromkeys(("held-out/episodes", "rig/episodes", "rig/held-out"), "episodes"),
    **dict.fromkeys(("data/failures", "held-out/failures"), "failures"),
    **dict.fromkeys(("rig/failures", "rig/held-out-failures"), "failures"),
    **dict.fromkeys(("shards", "data/shards", "out/first/shards"), "shards"),
    **dict.fromkeys(("stage1", "stage2"), "sys1"),
    **dict.fromkeys(("out/run", "runs/sim", "runs/world"), "run-sim"),
    "runs/pilot": "run-rig",
}
# Those that no fixture can stand for, and the command that makes each.
MADE = {
    "episodes": "collect --preset sys1",
    "data/clips": "build data/episodes --no-records --clip-future 32",
    "demos.hdf5": "export data/episodes --format robomimic",
}
RATES = "policy,task,reference,estimate\na,t,0.1,0.2\nb,t,0.5,0.4\nc,t,0.9,0.8\nd,t,0.7,0.7\n"

# The others need a cluster, a rig or the network, or make sizes of their own.
RUNNABLE = {
    *("collect", "perturb", "build", "import_", "export", "inspect", "verify", "report"),
    *("train", "probe", "calibrate", "evaluate", "agree", "run", "doctor", "robot_judge"),
    *("check", "list_", "select", "tasks", "judge"),
}
SMALL = {
    "collect": {"episodes": 2},
    "perturb": {"count": 1},
    "build": {"general": {"train": 4}, "pair_share": 0, "corrections": 0},
    "train": {"steps": 1, "batch": 2, "device": "cpu", "precision": "fp32"}
    | {"loaders": 0, "compile": False},
    "evaluate": {"trials": 1, "keep_learned": True},  # one fixture stands for held-out data too
    "check": {"cases": 2},
    "calibrate": {"replays": 1, "keep_learned": True},
    "report": {"examples": 1, "videos": 1},
}


class NotRun(Exception):
    """The example made a valid config, and went no further."""


def is_beyond_this_machine(name, config, own_servers):
    settings = config.model_dump_json(fallback=str)
    for url in own_servers:
        settings = settings.replace(url, "")
    names_a_host_or_rig = re.search(
        r'://|"(llm|real|lerobot|metaworld|libero|robosuite|aloha):|"pusht"', settings
    )
    if name not in RUNNABLE or names_a_host_or_rig or getattr(config, "address", None):
        return True
    if name == "train":
        return {config.models.sys1.backbone, config.models.world.backbone} != {"compact"}
    return getattr(config, "lpips", False)  # it downloads weights


class Reader:
    """Someone who follows the docs, in a folder of their own."""

    def __init__(self, fixtures, monkeypatch, capfd):
        self._fixtures, self._monkeypatch, self._capfd = fixtures, monkeypatch, capfd
        self.parses_only, self.own_servers = True, []
        self.unwrapped = {
            name: each for name in rollyard.__all__ if isfunction(each := getattr(rollyard, name))
        }
        for name in self.unwrapped:
            monkeypatch.setattr(rollyard, name, self._wrapped(name))

        # If the command line went round the wrappers, examples would run at their full size, and
        # against their own addresses.
        with pytest.raises(NotRun):
            self.type("inspect", "nowhere")
        self.parses_only = False

    def _wrapped(self, name):
        def function(config):
            if name == "check" and not isinstance(config, rollyard.CheckConfig):
                config = rollyard.CheckConfig(subject=config)
            if self.parses_only or is_beyond_this_machine(name, config, self.own_servers):
                raise NotRun(name)
            small = SMALL.get(name, {})
            if "workers" in type(config).model_fields:
                small = small | {"workers": 1}
            if (
                name == "collect"
                and config.env == "sim"
                and "image_size" not in config.model_fields_set
            ):
                small = small | {"image_size": 32}
            if getattr(config, "dry_run", False):
                small = {}
            return self.unwrapped[name](config.model_copy(update=small))

        return function

    def is_given_what_it_reads(self, text):
        for name in GIVEN | MADE:
            first = re.search(rf"""(--out|out=)?["' :]{re.escape(name)}(?![\w-])""", text)
            if not first or first[1] or Path(name).exists():
                continue
            if name in GIVEN:
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                source = self._fixtures / GIVEN[name]
                (shutil.copytree if source.is_dir() else shutil.copy)(source, name)
            elif not self.parses_only:
                self.type(*MADE[name].split(), "--out", name)

    def type(self, *words, code=0):
        """Gives what the command printed."""
        self.is_given_what_it_reads(" " + " ".join(words))
        self._capfd.readouterr()
        self._monkeypatch.setattr("sys.argv", ["rollyard", *words])
        with pytest.raises(SystemExit) as ended:
            runpy.run_module("rollyard", run_name="__main__")
        out, err = self._capfd.readouterr()
        assert (ended.value.code or 0) == code, f"rollyard {shlex.join(words)}\n{err}{out}"
        return err if code else out

    def result(self, line):
        return json.loads(self.type(*line.split(), "--json"))
