"""Trainings on real DeepSpeed workers without Ray, many for the price of one start."""

import os
import pickle
import tempfile
from dataclasses import replace
from pathlib import Path

import torch

from rollyard.platform.core.errors import RollyardError


def fit_all(workers, jobs):
    """By name, each job's result or refusal, and its checkpoints."""
    with tempfile.TemporaryDirectory() as scratch:
        torch.multiprocessing.spawn(_work, (workers, jobs, scratch), workers)
        return pickle.loads(Path(scratch, "results").read_bytes())


def changed(job, **settings):
    return replace(job, config=job.config.model_copy(update=settings))


def _work(rank, workers, jobs, scratch):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(workers))
    os.environ.update(LOCAL_SIZE="0", DS_ACCELERATOR="cpu", GLOO_SOCKET_IFNAME="lo")
    torch.set_num_threads(1)
    torch.distributed.init_process_group(
        "gloo", f"file://{scratch}/rendezvous", rank=rank, world_size=workers
    )
    from rollyard.models.training.trainer import fit

    results = {}
    for name, job in jobs.items():
        commits = []
        try:
            results[name] = fit(job, lambda _: None, commits.append), commits
        except RollyardError as error:
            results[name] = error, commits
    if rank == 0:
        Path(scratch, "results").write_bytes(pickle.dumps(results))
