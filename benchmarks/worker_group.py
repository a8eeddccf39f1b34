"""Trainings on real DeepSpeed workers without Ray, many for the price of one start."""

import os
import pickle
import tempfile
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from rollyard.models.training.train_job import TrainJob
from rollyard.platform.core.errors import RollyardError


def fit_all(workers: int, jobs: Mapping[Any, TrainJob], watch: Callable = nullcontext) -> dict:
    """By name: the result or refusal, the checkpoints, and what `watch` gave in each worker."""
    with tempfile.TemporaryDirectory() as scratch:
        torch.multiprocessing.spawn(_work, (workers, jobs, watch, scratch), workers)
        found = [pickle.loads(Path(scratch, str(rank)).read_bytes()) for rank in range(workers)]
    return {name: (*found[0][name][:2], [each[name][2] for each in found]) for name in jobs}


def changed(job: TrainJob, **settings: Any) -> TrainJob:
    return replace(job, config=job.config.model_copy(update=settings))


def _work(
    rank: int, workers: int, jobs: Mapping[Any, TrainJob], watch: Callable, scratch: str
) -> None:
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(workers))
    os.environ.update(LOCAL_SIZE="0", DS_ACCELERATOR="cpu", GLOO_SOCKET_IFNAME="lo")
    torch.set_num_threads(1)
    torch.distributed.init_process_group(
        "gloo", f"file://{scratch}/rendezvous", rank=rank, world_size=workers
    )
    from rollyard.models.training.trainer import fit

    results = {}
    for name, job in jobs.items():
        commits: list = []
        with watch() as watched:
            try:
                results[name] = fit(job, lambda _: None, commits.append), commits, watched
            except RollyardError as error:
                results[name] = error, commits, watched
    Path(scratch, str(rank)).write_bytes(pickle.dumps(results))
