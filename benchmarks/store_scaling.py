"""Time and peak memory of `list`, `select` and `export`, on 1,000 and 10,000 tiny episodes.

Tiny episodes leave nothing to hide what a command keeps for each of them. `--without-ray` does
the work of the driver and its worker in one process, so that Ray's own memory hides nothing either.
"""

import argparse
import json
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from measured_command import measured

import rollyard
from rollyard.cli.main import main as run_command
from rollyard.pipelines.parts_job import manifest_of
from rollyard.platform.formats.exporting.flat import LEROBOT
from rollyard.platform.formats.exporting.plan import plan_export
from rollyard.platform.formats.lerobot.meta import finish_lerobot
from rollyard.platform.formats.lerobot.writer import LeRobotWriter
from rollyard.platform.selection.merge import Merged
from rollyard.platform.selection.plan import plan_selection
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.part import write_part


def tiny_store(root: Path, count: int) -> Path:
    random = np.random.default_rng(0)
    with rollyard.EpisodeWriter(root, fps=10, source="tiny") as writer:
        for index in range(count):
            columns = dict(zip(("state", "action"), random.normal(size=(2, 4, 7)), strict=True))
            cameras = {"front": random.integers(256, size=(4, 16, 16, 3), dtype=np.uint8)}
            writer.add(str(index), columns, cameras, instruction="Wave", success=index % 4 > 0)
    return root


def without_ray(name: str, store: Path, out: Path) -> dict[str, float]:
    """In a fresh process, whose peak resident size the kernel keeps."""
    began = time.perf_counter()
    if name == "list":
        with out.open("w") as printed, redirect_stdout(printed):
            assert not run_command(["list", str(store), "--json"])
    elif name == "robomimic":
        rollyard.export(rollyard.ExportConfig(stores=store, format="robomimic", out=out))
    elif name == "lerobot":
        writer = LeRobotWriter(plan_export([store], LEROBOT, "h264"), out, "h264")
        for batch in range(len(writer.batches)):
            writer.write(batch)
        finish_lerobot(writer)
    else:
        config = rollyard.SelectConfig(stores=store, out=out, splits={"train": 9, "test": 1})
        job, _ = plan_selection(Merged.of([store]), config)
        with open_output(out, manifest_of("episodes", "select", config, {})) as output:
            for units in (range(unit, unit + 1) for unit in range(len(job.parts))):
                output.commit(write_part(out, units, job.produce(units)))
            assert output.finish().digest
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]  # KiB
    return {"seconds": round(time.perf_counter() - began, 1), "peak_mb": round(int(peak) * 1024e-6)}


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
    parser.add_argument("--without-ray", action="store_true")
    arguments = parser.parse_args()
    figures = {name: {} for name in arguments.only}
    for count in arguments.counts:
        with tempfile.TemporaryDirectory() as folder:
            store = tiny_store(Path(folder, "store"), count)
            for name in arguments.only:
                out = () if name == "list" else ("--workers", 1, "--out", Path(folder, name))
                if arguments.without_ray:
                    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                        cost = pool.submit(without_ray, name, store, Path(folder, name)).result()
                else:
                    _, cost = measured(*commands[name], store, *out)
                figures[name][count] = cost
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
