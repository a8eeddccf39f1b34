"""Starts a renderer: OpenGL, or a ray caster on Warp."""

import atexit
from functools import cache

from rollyard.platform.worlds.mujoco.filming import Renderer
from rollyard.platform.worlds.mujoco.gl_renderer import GlRenderer
from rollyard.platform.worlds.mujoco.render_backend import Backend, require_installed


@cache
def renderer_of(backend: Backend) -> Renderer:
    """This process's renderer. Call it where the drawing is done: none survives a fork."""
    if backend == "warp":
        require_installed(backend)
        from rollyard.platform.worlds.mujoco.raycast.renderer import WarpRenderer

        return WarpRenderer()

    renderer = GlRenderer(backend)
    atexit.register(renderer.close)
    return renderer
