"""`rollyard doctor`"""

import os
import secrets
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ray
from pydantic import BaseModel, PositiveFloat

from rollyard.actors.resources import available, on_node, require_cpu, working_nodes
from rollyard.actors.session import job_address, ray_session, variables_set
from rollyard.actors.shared_paths import require_shared
from rollyard.pipelines.settings import Rendering, require_unset
from rollyard.platform.checks.findings import Check
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.policies.address import PolicyName
from rollyard.platform.policies.config import ServingConfig
from rollyard.platform.storage.files import read_intact, write_atomically
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.s3 import PATIENCE_VARIABLE
from rollyard.platform.worlds.mujoco.render_backend import (
    INSTALL_GL,
    INSTALL_WARP,
    Backend,
    gl_variables,
)

if TYPE_CHECKING:
    from rollyard.pipelines.evaluation.examination import Examination


class DoctorConfig(Rendering, ServingConfig):
    """Check that a machine or a cluster can work, or that a policy is wired to its world."""

    address: str | None = None
    """A running Ray cluster to check, in place of a private local one."""
    storage: Location | None = None
    """A folder or an s3:// URL that each node should be able to write and read."""
    policy: PolicyName | None = None
    """Named as for evaluate. One short rollout shows what it is sent, and what its replies do."""
    env: str = "sim"
    """Where the policy is tried."""
    seconds: PositiveFloat = 5.0
    """Of that rollout."""
    out: Location = Path("doctor.html")
    """The page with its pictures and video."""


_PATIENCE = 300  # s, for one node's checks
_REINSTALL = "Install Rollyard again. GPUs need NVIDIA's driver 580 or later."
# Each runs in a process of its own, since a broken GL or CUDA library can crash its host.
_RENDER = """
import os
from rollyard.platform.rollout.case_list import any_case
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.worlds.mujoco.renderer import renderer_of
from rollyard.platform.worlds.mujoco.world import SimWorld
renderer = renderer_of(backend := os.environ["RENDERER"])
first = SimWorld(Catalogue(), renderer).reset({0: any_case("doctor")})[0]
assert all(view.std() > 5 for view in first.views.values()), "the views came out blank"
print(backend, "on", renderer.device)
"""
_TRAIN = """
import deepspeed, torch
assert torch.distributed.is_gloo_available(), "this torch cannot train on several workers"
gpus = torch.cuda.device_count()
assert not gpus or torch.cuda.is_available(), f"the driver is too old for CUDA {torch.version.cuda}"
print(f"torch {torch.__version__}, DeepSpeed {deepspeed.__version__}, {gpus} GPUs")
"""


class DoctorResult(BaseModel):
    ok: bool
    checks: list[Check]


def doctor(config: DoctorConfig) -> "DoctorResult | Examination":
    if config.policy:
        from rollyard.pipelines.evaluation.examination import examine
        from rollyard.pipelines.report.html import page_file

        require_unset(config, ("address", "storage"), "A policy is tried on this machine")
        page = page_file(config.out)
        return examine(config.policy, config.env, config.seconds, config, config.renderer, page)

    require_unset(config, ("env", "seconds", "out"), "No --policy is given")
    if config.address or job_address() or ray.is_initialized():
        with ray_session(config.address):
            checks = _check_cluster(config)
    else:
        checks = [*_check_node(config.renderer, config.storage), _check("ray", _ray)]
    return DoctorResult(ok=all(check.ok for check in checks), checks=checks)


def _check_node(renderer: Backend, storage: Location | None) -> list[Check]:
    variables = gl_variables(renderer) | {"RENDERER": renderer}
    remedy = INSTALL_WARP if renderer == "warp" else f"On Debian, run: {INSTALL_GL}"
    checks = [
        _check("rendering", lambda: _probe(_RENDER, variables, remedy)),
        _check("training", lambda: _probe(_TRAIN, {}, _REINSTALL)),
    ]
    return [*checks, _check("storage", lambda: _storage(storage))] if storage else checks


def _check_cluster(config: DoctorConfig) -> list[Check]:
    nodes, check_node = working_nodes(), ray.remote(_check_node)
    asked = [
        check_node.options(**on_node(node["NodeID"])).remote(
            config.renderer
            if node["Resources"].get("GPU") or config.renderer != "egl"
            else "osmesa",
            config.storage,
        )
        for node in nodes
    ]
    checks = [
        each.model_copy(update={"node": node["NodeManagerAddress"]})
        for node, answer in zip(nodes, asked, strict=True)
        for each in _answer_of(answer)
    ]
    if storage := config.storage:
        checks.append(_check("shared storage", lambda: _shared(storage)))
    return [*checks, _check("ray", _ray), _check("collectives", _collectives)]


def _answer_of(node: Any) -> list[Check]:
    try:
        return ray.get(node, timeout=_PATIENCE)
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        return [Check(name="node", ok=False, detail=f"{cause}. Install Rollyard on it.")]


def _check(name: str, run: Callable[[], str]) -> Check:
    try:
        return Check(name=name, ok=True, detail=run())
    except RollyardError as error:
        return Check(name=name, ok=False, detail=str(error))


def _probe(code: str, variables: dict[str, str], remedy: str) -> str:
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True
    )
    if done.returncode:
        cause = (done.stderr.strip() or f"exit status {done.returncode}").splitlines()[-1]
        raise RollyardError(cause if remedy in cause else f"{cause}. {remedy}")
    return done.stdout.splitlines()[-1]


def _ray() -> str:
    with ray_session(None):
        require_cpu()
        here = on_node(ray.get_runtime_context().get_node_id())
        host = ray.get(ray.remote(lambda: ray.util.get_node_ip_address()).options(**here).remote())
        return f"{available('CPU')} CPUs and {available('GPU')} GPUs; a task ran on {host}"


def _storage(folder: Location) -> str:
    file, content = folder / f".doctor-{secrets.token_hex(8)}", secrets.token_bytes(1 << 20)
    with variables_set({PATIENCE_VARIABLE: "5"}):
        total = write_atomically(file, content)
        try:
            read_intact(folder, {file.name: total})
        finally:
            file.unlink()
    return f"wrote, read and deleted 1 MiB in {folder}"


def _shared(folder: Location) -> str:
    require_shared(folder, [])
    return "every node sees the same folder" if isinstance(folder, Path) else "S3"


def _collectives() -> str:
    """One worker on each GPU, or else on each node that has a core."""
    from rollyard.actors.process_group import run_in_group

    gpus = available("GPU")
    workers = gpus or sum(node["Resources"].get("CPU", 0) >= 1 for node in working_nodes())
    if not workers:
        return "no worker node is up"
    try:
        run_in_group(_all_reduce, workers, 0.001, float(gpus > 0), spread=not gpus)
    except ray.train.TrainingFailedError as error:
        raise RollyardError(
            f"{str(error).strip().splitlines()[-1]} Stop other jobs, and check the ports and "
            "NCCL_SOCKET_IFNAME between the nodes."
        ) from None
    return f"{'NCCL' if gpus else 'Gloo'} summed 64 MiB over {workers} workers"


def _all_reduce() -> None:
    import torch
    from torch import distributed

    size, on_gpu = distributed.get_world_size(), distributed.get_backend() == "nccl"
    values = torch.full(
        (1 << 24,), distributed.get_rank() + 1.0, device="cuda" if on_gpu else "cpu"
    )
    distributed.all_reduce(values)
    assert (values == size * (size + 1) / 2).all(), "the sum over the workers is wrong"
