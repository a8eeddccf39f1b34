"""`rollyard doctor`"""

import os
import subprocess
import sys
from collections.abc import Callable

import ray
from pydantic import BaseModel

from rollyard.actors.session import available, ray_session
from rollyard.pipelines.configs import DoctorConfig
from rollyard.platform.errors import RollyardError
from rollyard.platform.sim.render_backend import INSTALL_GL, gl_variables

# Each runs in a process of its own, since a broken GL or CUDA library can crash its host.
_RENDER = """
import os
from rollyard.platform.sim.case_sampler import CaseSampler
from rollyard.platform.sim.catalogue import Catalogue
from rollyard.platform.sim.renderer import renderer_of
from rollyard.platform.sim.task import SceneConfig
from rollyard.platform.sim.world import SimWorld
backend = os.environ["PYOPENGL_PLATFORM"]
case = CaseSampler(SceneConfig(), Catalogue(), "doctor", "").case(0)
(first,) = SimWorld(Catalogue(), renderer_of(backend)).reset([case])
assert all(view.std() > 5 for view in first.views.values()), "the views came out blank"
from OpenGL import GL
print(backend, "on", GL.glGetString(GL.GL_RENDERER).decode())
"""
_TRAIN = """
import deepspeed, torch
assert torch.distributed.is_gloo_available(), "this torch cannot train on several workers"
gpus = torch.cuda.device_count()
print(f"torch {torch.__version__}, DeepSpeed {deepspeed.__version__}, {gpus} GPUs")
"""


class Check(BaseModel):
    name: str
    ok: bool
    detail: str


class DoctorResult(BaseModel):
    ok: bool
    checks: list[Check]


def doctor(config: DoctorConfig) -> DoctorResult:
    gl = gl_variables(config.renderer)
    checks = [
        _check("rendering", lambda: _probe(_RENDER, gl, f"On Debian, run: {INSTALL_GL}")),
        _check("ray", lambda: _ray(config.address)),
        _check("training", lambda: _probe(_TRAIN, {}, "Install Rollyard again.")),
    ]
    return DoctorResult(ok=all(check.ok for check in checks), checks=checks)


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


def _ray(address: str | None) -> str:
    with ray_session(address):
        host = ray.get(ray.remote(lambda: ray.util.get_node_ip_address()).remote())
        return f"{available('CPU')} CPUs and {available('GPU')} GPUs; a task ran on {host}"
