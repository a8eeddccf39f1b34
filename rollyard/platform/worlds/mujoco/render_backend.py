"""Which GL library draws the views."""

import os
from typing import Literal

type Backend = Literal["osmesa", "egl"]

INSTALL_GL = "sudo apt-get install -y libosmesa6 libegl1 libgl1 libgl1-mesa-dri"


def default_backend() -> Backend:
    """Software rendering, unless the environment has chosen EGL for MuJoCo."""
    return "egl" if os.environ.get("MUJOCO_GL", "").lower() == "egl" else "osmesa"


def gl_variables(backend: Backend) -> dict[str, str]:
    """For a process that draws. The renderer loads the library, so MuJoCo need not."""
    return {"MUJOCO_GL": "disable", "PYOPENGL_PLATFORM": backend}
