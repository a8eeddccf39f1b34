"""Which renderer a command uses. It can move a score, so it never changes in silence."""

from collections.abc import Collection, Sequence

from rollyard.pipelines.settings import Rendering
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.progress import warn
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.manifest import read_manifest
from rollyard.platform.storage.store import commit_files
from rollyard.platform.worlds.mujoco.render_backend import Backend, drawn_by, require_installed


def with_renderer[C: Rendering](
    config: C, out: Location, inputs: Sequence[Collection[str]], subject: str
) -> C:
    """By default the one that began `out`, or else one that drew some of each input.

    Each of `inputs` holds the renderers of a checkpoint's data, or that of some episodes.
    """
    is_asked, stored = "renderer" in config.model_fields_set, _stored(out)
    known, backend = [each for each in inputs if each], config.renderer
    if stored and drawn_by(stored) != drawn_by(backend):
        if is_asked:
            raise RollyardError(
                f"{out} is drawn by {stored}, and a store keeps its renderer. Leave --renderer "
                "out, or choose another --out."
            )
        backend = stored
    elif not (is_asked or stored or all("opengl" in each for each in known)):
        if not all("warp" in each for each in known):
            raise RollyardError(
                f"Some of {subject} were drawn by OpenGL alone, and some by Warp. Choose with "
                "--renderer, or take them apart."
            )
        warn(f"The scenes are drawn by Warp, as {subject} were. For OpenGL, give --renderer.")
        backend = "warp"

    if any(drawn_by(backend) not in each for each in known):
        warn(f"The scenes are drawn by {backend}, and some of {subject} by another renderer.")
    require_installed(backend)
    return config.model_copy(update={"renderer": backend})


def _stored(out: Location) -> Backend | None:
    return read_manifest(out).config.get("renderer", "osmesa") if commit_files(out) else None
