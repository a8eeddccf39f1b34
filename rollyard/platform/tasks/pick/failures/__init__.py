"""Failed grasps, made from robosuite's demonstrations."""

from collections.abc import Sequence

from rollyard.platform.core.episode import ROBOSUITE
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.failures.config import ReplayConfig, with_mix
from rollyard.platform.failures.job import ReplayJob
from rollyard.platform.failures.staged.sources import FAMILIES
from rollyard.platform.robots.panda import robosuite_assets
from rollyard.platform.storage.episodes import Summary
from rollyard.platform.storage.location import Location
from rollyard.platform.worlds.mujoco.render_backend import Backend

# The others need to know the objects' shapes, and which of them the task means.
_FAMILIES = ("offset", "boundary", "no_close", "early_close", "slip")


def job_for(
    source: Location, summaries: Sequence[Summary], config: ReplayConfig, backend: Backend
) -> ReplayJob | None:
    if not (shown := tuple(index for index, x in enumerate(summaries) if _is_demonstration(x))):
        return None
    if config.corrections:
        raise RollyardError(
            "A correction needs a teacher, and robosuite's demonstrations come with none. Leave "
            "--corrections out."
        )
    if backend == "warp":
        raise RollyardError(
            "robosuite's scenes are drawn by OpenGL. Give --renderer egl or osmesa."
        )

    robosuite_assets()
    from rollyard.platform.tasks.pick.failures.demo_replayer import DemoReplayJob

    mix = {name: float(FAMILIES[name].weight) for name in _FAMILIES}
    return DemoReplayJob(source, shown, with_mix(config, mix), backend)


def _is_demonstration(summary: Summary) -> bool:
    """Whether it succeeds with one grasp, only a replay can tell."""
    return summary.simulator.startswith(ROBOSUITE) and not (summary.failed or summary.family)
