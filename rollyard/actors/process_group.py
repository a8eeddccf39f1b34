"""Joins Ray Train's workers in a torch process group that listens on the node's address alone.

Torch's own rendezvous listens on every interface, whatever address Ray was started on.
"""

import os
import socket
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import psutil
import ray
import ray.train
from ray.train.backend import Backend, BackendConfig
from ray.train.v2.api.config import FailureConfig, RunConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

_TIMEOUT = timedelta(minutes=30)


def run_in_group(
    work: Callable[[], None], workers: int, cores: float, gpu: float, spread: bool = False
) -> None:
    """Once. Ray Train's own retries would wait for the same resources, even if they have gone."""
    with tempfile.TemporaryDirectory(prefix="rollyard-") as scratch:
        trainer = _Trainer(
            lambda: _work_on_own_gpu(work) if gpu else work(),
            backend_config=_ProcessGroupConfig(gpu > 0),
            scaling_config=ray.train.ScalingConfig(
                num_workers=workers,
                use_gpu=gpu > 0,
                resources_per_worker={"CPU": cores, "GPU": gpu},
                placement_strategy="STRICT_SPREAD" if spread else "PACK",
            ),
            run_config=RunConfig(  # type: ignore[arg-type]
                storage_path=scratch, failure_config=FailureConfig(controller_failure_limit=0)
            ),
        )
        try:
            trainer.fit()
        except (KeyboardInterrupt, SystemExit):
            if trainer.controller:
                ray.kill(trainer.controller)  # its workers end with it
            raise


class _Trainer(DataParallelTrainer):
    controller: Any = None

    def _register_sigint_handler(self, controller: Any) -> None:
        """Ray Train's handler makes Ctrl-C exit with status 0, even after the training is over."""
        self.controller = controller


def _work_on_own_gpu(work: Callable[[], None]) -> None:
    """CUDA's current device belongs to a thread, and Ray Train starts a new one for the work."""
    import torch

    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    work()


@dataclass
class _ProcessGroupConfig(BackendConfig):
    on_gpu: bool

    @property
    def backend_cls(self) -> type[Backend]:
        return _ProcessGroup


class _ProcessGroup(Backend):
    share_cuda_visible_devices = True

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        host, port, descriptor = worker_group.execute_single(0, _listen)
        worker_group.execute(_join, host, port, descriptor, backend_config.on_gpu)


def _listen() -> tuple[str, int, int]:
    host = ray.util.get_node_ip_address()
    server = socket.create_server(
        (host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET
    )
    return host, server.getsockname()[1], server.detach()


def _join(host: str, port: int, descriptor: int, on_gpu: bool) -> None:
    import torch

    context = ray.train.get_context()
    rank, size = context.get_world_rank(), context.get_world_size()
    local = context.get_local_rank()
    if on_gpu:
        local = os.environ["CUDA_VISIBLE_DEVICES"].split(",").index(str(ray.get_gpu_ids()[0]))
        torch.cuda.set_device(local)

    # DeepSpeed reads these.
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(size), LOCAL_RANK=str(local))
    os.environ.update(LOCAL_SIZE="0", DS_ACCELERATOR="cuda" if on_gpu else "cpu")

    # Gloo would take the address of the host's name, which is often the loopback one.
    own = ray.util.get_node_ip_address()
    for name, addresses in psutil.net_if_addrs().items():
        if any(each.address == own for each in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", name)

    listener = descriptor if rank == 0 else None
    store = torch.distributed.TCPStore(
        host, port, size, rank == 0, _TIMEOUT, master_listen_fd=listener
    )
    torch.distributed.init_process_group(
        "nccl" if on_gpu else "gloo", store=store, rank=rank, world_size=size, timeout=_TIMEOUT
    )
