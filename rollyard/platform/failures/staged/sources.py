"""Which episodes of a store each family can begin from."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import SIMULATOR
from rollyard.platform.core.stage import Stage, StageKind, errands_of
from rollyard.platform.core.task import Task, built_in_task
from rollyard.platform.failures.staged import (
    carry_families,
    grasp_families,
    mistake_families,
    motion_families,
)
from rollyard.platform.failures.staged.family import Errand
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.storage.episodes import EpisodeStore, Summary
from rollyard.platform.storage.location import Location

FAMILIES = (
    grasp_families.FAMILIES
    | carry_families.FAMILIES
    | mistake_families.FAMILIES
    | motion_families.FAMILIES
)

_SAMPLE = 40  # episodes of each task that tell which families fit it


def errands_in(case: SceneCase, task: Task, catalogue: Catalogue) -> list[Errand]:
    among = errands_of(task.stages(case))
    return [Errand(case, catalogue, among, number) for number in range(len(among))]


def sources_by_family(
    root: Location, summaries: Sequence[Summary], tasks: Mapping[str, Task]
) -> dict[str, tuple[int, ...]]:
    """Successes at the first try, so that "before the gripper closes" is one moment."""
    by_task = defaultdict(list)
    for index, each in enumerate(summaries):
        if (each.origin, each.simulator) == ("simulated", SIMULATOR) and each.success:
            by_task[each.task_kind].append(index)

    sampled = {index for indexes in by_task.values() for index in indexes[:_SAMPLE]}
    cases, catalogue = defaultdict(list), Catalogue.of_store(root)
    for index, info in zip(
        range(max(sampled, default=-1) + 1), EpisodeStore(root).infos(), strict=False
    ):
        if index in sampled:
            cases[info.case.task_kind].append(SceneCase.of(info.case))

    found: dict[str, list[int]] = {name: [] for name in FAMILIES}
    for kind, indexes in by_task.items():
        task = tasks.get(kind) or built_in_task(kind)
        samples = [errands_in(case, task, catalogue) for case in cases[kind]]
        grasps = max(_grasps(task.stages(case)) for case in cases[kind])
        clean = [each for each in indexes if not grasps or summaries[each].closings <= grasps]
        for name, family in FAMILIES.items():
            if any(family.fits(errand) for own in samples for errand in own):
                found[name] += clean
    return {name: tuple(sorted(indexes)) for name, indexes in found.items() if indexes}


def _grasps(stages: Sequence[Stage]) -> int:
    return sum(len(each.arms) for each in stages if each.kind == StageKind.GRASP)
