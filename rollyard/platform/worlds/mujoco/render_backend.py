"""Which library draws the views."""

import os
from importlib.util import find_spec
from typing import Literal

from rollyard.platform.core.episode import DrawnBy
from rollyard.platform.core.errors import RollyardError

type Backend = Literal["osmesa", "egl", "warp"]

INSTALL_GL = "sudo apt-get install -y libosmesa6 libegl1 libgl1 libgl1-mesa-dri"
INSTALL_WARP = "Run: pip install 'rollyard[warp]'"


def default_backend() -> Backend:
    """Software rendering, unless the environment has chosen EGL for MuJoCo."""
    return "egl" if os.environ.get("MUJOCO_GL", "").lower() == "egl" else "osmesa"


def drawn_by(backend: Backend) -> DrawnBy:
    """The two kinds of OpenGL differ only in their rounding."""
    return "warp" if backend == "warp" else "opengl"


def gl_variables(backend: Backend) -> dict[str, str]:
    """For a process that draws. The renderer loads the library, so MuJoCo need not."""
    return {"MUJOCO_GL": "disable", "PYOPENGL_PLATFORM": "egl" if backend == "egl" else "osmesa"}


def require_installed(backend: Backend) -> None:
    if backend == "warp" and not find_spec("warp"):
        raise RollyardError(f"The warp renderer needs a package. {INSTALL_WARP}")
