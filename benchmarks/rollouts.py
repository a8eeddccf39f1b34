"""Rollouts a second of one Sys1 on the same cases: `rollyard evaluate`, and one at a time.

The baseline is one process with the model beside its simulator: no Ray, no padding, and the
better of one thread and all of them. Both store every rollout. Loading the model and starting
Ray are left out of the rates, and are inside `whole_seconds`.
"""

import argparse
import json
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import rollyard
from rollyard.platform.storage.store import commit_files
from rollyard.platform.worlds.mujoco.render_backend import gl_variables


def one_at_a_time(options: argparse.Namespace, run: Path, threads: int) -> float:
    """In frames a second, on the run's first cases."""
    os.environ.update(gl_variables(options.renderer))
    import torch

    from rollyard.models.sys1.policy import Sys1Policy
    from rollyard.platform.core.scene import Gripper
    from rollyard.platform.rollout.loop import roll_out_one
    from rollyard.platform.scenes.objects.catalogue import Catalogue
    from rollyard.platform.storage.episodes import pack_episodes
    from rollyard.platform.storage.part import write_part
    from rollyard.platform.worlds.mujoco.renderer import renderer_of
    from rollyard.platform.worlds.mujoco.world import SimWorld

    torch.set_num_threads(threads)
    torch.backends.cuda.enable_cudnn_sdp(False)
    policy = Sys1Policy(options.checkpoint, Gripper(), options.device, None)
    world = SimWorld(Catalogue(), renderer_of(options.renderer))
    stored = rollyard.EpisodeStore(run)
    cases = [stored.load(index, False).info.case for index in range(options.baseline_trials)]
    roll_out_one(policy, "warm-up", world, cases[0])

    began = time.perf_counter()
    episodes = [roll_out_one(policy, "sys1", world, case) for case in cases]
    write_part(run.parent / "baseline", range(len(cases)), pack_episodes(episodes))
    return sum(map(len, episodes)) / (time.perf_counter() - began)


def steady_rate(run: Path, workers: int) -> float:
    """Frames a second of the parts that followed each worker's first."""
    commits = sorted((file.stat().st_mtime, file) for file in commit_files(run))
    if len(commits) < 2 * workers:
        raise SystemExit(f"Raise --trials to {128 * workers} or more.")
    frames = [sum(e["frames"] for e in json.loads(f.read_text())["entries"]) for _, f in commits]
    times = np.array([moment for moment, _ in commits])
    return sum(frames[workers:]) / (times[-workers:].mean() - times[:workers].mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--trials", type=int, default=384)
    parser.add_argument("--baseline-trials", type=int, default=32)
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--renderer", default="osmesa")
    options = parser.parse_args()
    shared = {name: getattr(options, name) for name in ("trials", "workers", "device", "renderer")}

    with tempfile.TemporaryDirectory() as name:
        run, began = Path(name, "run"), time.perf_counter()
        config = rollyard.EvaluateConfig(policy=f"sys1:{options.checkpoint}", out=run, **shared)
        (score,) = rollyard.evaluate(config).leaderboard
        whole, batched = time.perf_counter() - began, steady_rate(run, options.workers)
        frames = rollyard.inspect(rollyard.InspectConfig(path=run)).frames

        rates = []
        for threads in {1, options.workers} if options.device == "cpu" else {1}:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                rates.append(pool.submit(one_at_a_time, options, run, threads).result())

    figures = {
        "one_at_a_time_frames_per_second": max(rates),
        "batched_frames_per_second": batched,
        "ratio": batched / max(rates),
        "rollouts_per_hour": 3600 * batched * options.trials / frames,
        "mean_batch": score.measures.mean_batch,
        "whole_seconds": whole,
        "whole_ratio": frames / whole / max(rates),
        "success_rate": score.rate,
    }
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
