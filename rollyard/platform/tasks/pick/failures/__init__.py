"""Failed grasps, made from successes of `pick` and from robosuite's demonstrations."""

from collections.abc import Sequence

from rollyard.platform.core.episode import ROBOSUITE, SIMULATOR
from rollyard.platform.failures.config import ReplayConfig, with_mix
from rollyard.platform.failures.job import ReplayJob
from rollyard.platform.robots.panda import robosuite_assets
from rollyard.platform.storage.episodes import Summary
from rollyard.platform.storage.location import Location
from rollyard.platform.tasks.pick.failures.families import MIX
from rollyard.platform.tasks.pick.failures.replayer import GraspJob
from rollyard.platform.worlds.mujoco.render_backend import Backend


def job_for(
    source: Location, summaries: Sequence[Summary], config: ReplayConfig, backend: Backend
) -> ReplayJob | None:
    if own := tuple(index for index, each in enumerate(summaries) if _is_clean_grasp(each)):
        return GraspJob(source, own, with_mix(config, MIX), backend)
    if not (shown := tuple(index for index, x in enumerate(summaries) if _is_demonstration(x))):
        return None

    robosuite_assets()
    from rollyard.platform.tasks.pick.failures.demo_replayer import DemoReplayJob
    from rollyard.platform.tasks.pick.failures.demonstration import FAMILIES

    return DemoReplayJob(source, shown, with_mix(config, {x: MIX[x] for x in FAMILIES}), backend)


def _is_clean_grasp(summary: Summary) -> bool:
    """With one closing, "before the gripper closes" is one moment."""
    is_own = (summary.task_kind, summary.origin, summary.simulator) == (
        "pick",
        "simulated",
        SIMULATOR,
    )
    return is_own and summary.success and summary.closings == 1


def _is_demonstration(summary: Summary) -> bool:
    """Whether it succeeds with one grasp, only a replay can tell."""
    return summary.simulator.startswith(ROBOSUITE) and not (summary.failed or summary.family)
