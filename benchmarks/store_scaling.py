"""Time and peak memory of `list`, `select` and `export`, on 1,000 and 10,000 tiny episodes.

Tiny episodes leave nothing to hide what a command keeps for each of them.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from measured_command import measured

import rollyard


def tiny_store(root: Path, count: int) -> Path:
    random = np.random.default_rng(0)
    with rollyard.EpisodeWriter(root, fps=10, source="tiny") as writer:
        for index in range(count):
            columns = dict(zip(("state", "action"), random.normal(size=(2, 4, 7)), strict=True))
            cameras = {"front": random.integers(256, size=(4, 16, 16, 3), dtype=np.uint8)}
            writer.add(str(index), columns, cameras, instruction="Wave", success=index % 4 > 0)
    return root


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[1000, 10_000])
    commands = {
        "list": ["list"],
        "select": ["select", "--splits", "train=9,test=1"],
        "lerobot": ["export", "--format", "lerobot"],
        "robomimic": ["export", "--format", "robomimic"],
    }
    parser.add_argument("--only", nargs="+", choices=commands, default=[*commands])
    arguments = parser.parse_args()
    for count in arguments.counts:
        with tempfile.TemporaryDirectory() as folder:
            store = tiny_store(Path(folder, "store"), count)
            for name in arguments.only:
                out = () if name == "list" else ("--workers", 1, "--out", Path(folder, name))
                _, cost = measured(*commands[name], store, *out)
                print(json.dumps({"command": name, "episodes": count} | cost), flush=True)


if __name__ == "__main__":
    main()
