"""Finds the way to replay a store's episodes of scenes."""

from collections.abc import Sequence

from rollyard.platform.core.episode import SIMULATOR
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.plugins import names_a_class, task_module, task_names
from rollyard.platform.failures.config import ReplayConfig, with_mix
from rollyard.platform.failures.job import ReplayJob
from rollyard.platform.failures.staged.replayer import StagedJob
from rollyard.platform.failures.staged.sources import FAMILIES, sources_by_family
from rollyard.platform.rollout.case_list import UserTasks
from rollyard.platform.storage.episodes import Summary
from rollyard.platform.storage.location import Location
from rollyard.platform.worlds.mujoco.render_backend import Backend


def replay_job(
    source: Location,
    summaries: Sequence[Summary],
    config: ReplayConfig,
    backend: Backend,
    tasks: UserTasks | None = None,
) -> ReplayJob:
    """A task's `failures.job_for` may offer one for episodes from another simulator."""
    tasks = tasks or UserTasks()
    if by_family := sources_by_family(source, summaries, tasks.made()):
        config = with_mix(config, {name: float(FAMILIES[name].weight) for name in by_family})
        used = {x for name, weight in config.mix.items() if weight for x in by_family[name]}
        return StagedJob(source, tuple(sorted(used)), config, backend, by_family, tasks)

    for name in task_names():
        module = task_module(name, "failures")
        if module and (job := module.job_for(source, summaries, config, backend)):
            return job
    own = {x.task_kind for x in summaries if x.simulator == SIMULATOR and x.success}
    if kind := min(filter(names_a_class, own), default=None):
        raise RollyardError(
            f"Families of failure are written against stages. Give {kind} a `stages` method, and "
            f"name it with --task {kind}, since a store never chooses the code that runs. Or "
            f"spoil its teacher: `rollyard collect --task {kind} --policy teacher+bias=0.04`."
        )
    raise RollyardError(
        f"{source} has no simulated episode that succeeded at the first try, so there is nothing "
        "to replay. Give a store from `rollyard collect`, or imported robomimic demonstrations "
        "that have robosuite's `states` and `model_file`."
    )
