"""What `perturb` needs of a way to replay episodes, and how it finds one for a store."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from rollyard.platform.core.episode import SIMULATOR
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.plugins import task_module, task_names
from rollyard.platform.failures.config import ReplayConfig
from rollyard.platform.storage.episodes import Summary
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.part import Contents
from rollyard.platform.worlds.mujoco.render_backend import Backend


class Maker(Protocol):
    def produce(self, units: range) -> Contents:
        """Failure number i for each unit i, with the counts that `perturb` reports."""


@dataclass(frozen=True)
class ReplayJob:
    source: Location
    indexes: tuple[int, ...]  # of the episodes that can be replayed
    config: ReplayConfig
    backend: Backend

    def start(self) -> Maker:
        raise NotImplementedError


def replay_job(
    source: Location, summaries: Sequence[Summary], config: ReplayConfig, backend: Backend
) -> ReplayJob:
    """A task's `failures.job_for` gives None for episodes that are not for it."""
    for name in task_names():
        module = task_module(name, "failures")
        if module and (job := module.job_for(source, summaries, config, backend)):
            return job
    own = {x.task_kind for x in summaries if x.simulator == SIMULATOR}
    own = {name for name in own if not task_module(name, "failures")}
    if own and all(each.task_kind in own for each in summaries):
        raise RollyardError(
            f"`perturb` has no families of failure for {min(own)}. It has them for pick "
            "and for environments. For failures of another task, spoil its teacher: "
            f"`rollyard collect --task {min(own)} --policy teacher+bias=0.04`."
        )
    raise RollyardError(
        f"{source} has no simulated episode that succeeded at the first try, so there is nothing "
        "to replay. Give a store from `rollyard collect`, or imported robomimic demonstrations "
        "that have robosuite's `states` and `model_file`."
    )
