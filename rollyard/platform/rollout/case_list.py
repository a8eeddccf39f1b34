"""The numbered cases of a collection or a run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from rollyard.platform.core.case import COLLECT_SEEDS, Case, Goal, SceneCase, Split, Variant
from rollyard.platform.core.embodiment import Embodiment
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.plugins import UserClass, names_a_class
from rollyard.platform.core.seeding import random_stream, stable_id
from rollyard.platform.core.task import Task, built_in_task
from rollyard.platform.rollout.guards import GuardedTask
from rollyard.platform.rollout.rewrites import RULE, rewritten
from rollyard.platform.scenes.draw import SceneDraw
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.settings import SceneConfig, TaskSettings

type Stream = Literal["collect", "evaluate"]

_SEEDS_APART = 1 << 29


class CaseSource(Protocol):
    def cases(self, catalogue: Catalogue, units: range) -> Sequence[Case]:
        """The same for the same units, on any worker."""

    def tasks(self) -> Mapping[str, Task]:
        """Those that draw the cases, by the name of their condition."""
        return {}


@dataclass(frozen=True)
class UserTasks:
    """The classes that a command names. Stored data never chooses them."""

    settings: tuple[TaskSettings, ...] = ()
    folder: Path = field(default_factory=Path.cwd)

    def made(self) -> dict[str, Task]:
        """By their kinds."""
        return {each.kind: _task(each, self.folder) for each in self.settings}

    @property
    def digests(self) -> dict[str, str]:
        kinds = {each.kind for each in self.settings if names_a_class(each.kind)}
        return {kind: UserClass(kind, self.folder).digest or "" for kind in sorted(kinds)}


def _task(settings: TaskSettings, folder: Path) -> Task:
    if not names_a_class(settings.kind):
        return built_in_task(settings.kind)
    return GuardedTask(UserClass(settings.kind, folder).make(**settings.arguments))


@dataclass(frozen=True)
class CaseList(CaseSource):
    """Drawn by tasks. Conditions change fastest, then variants, so any prefix is balanced."""

    conditions: tuple[SceneConfig, ...]
    stream: str
    salt: str = ""
    variants: tuple[Variant, ...] = ("base",)
    kit: int | None = None  # so many fixed objects, each asked for in turn
    folder: Path = field(default_factory=Path.cwd)  # where a user's task is looked for first

    def __post_init__(self) -> None:
        names = [each.task.name for each in self.conditions]
        if twice := [name for name in names if names.count(name) > 1]:
            raise RollyardError(f"Two tasks are named {twice[0]}. Give each a `name` of its own.")

    def tasks(self) -> dict[str, Task]:
        return {each.task.name: _task(each.task, self.folder) for each in self.conditions}

    @property
    def digests(self) -> dict[str, str]:
        """Of the modules of a user's tasks."""
        return UserTasks(tuple(each.task for each in self.conditions), self.folder).digests

    def cases(self, catalogue: Catalogue, units: range) -> list[Case]:
        paired = any(each.startswith("other_target") for each in self.variants)
        tasks, cases = self.tasks(), list[Case]()
        for unit in units:
            turn, condition = divmod(unit, len(self.conditions))
            scene, variant = divmod(turn, len(self.variants))
            config, index = self.conditions[condition], scene * len(self.conditions) + condition
            place = (self.stream, self.salt, index, self.variants[variant], paired, self.kit)
            task = tasks[config.task.name]
            draw = SceneDraw(config, catalogue, *place)
            case = draw.dressed(task.draw(draw))
            case = case.model_copy(update={"rule": task.rule_for(case)})
            cases.append(_rewritten(case, config, catalogue))
        return cases


def _rewritten(case: SceneCase, config: SceneConfig, catalogue: Catalogue) -> SceneCase:
    if not (kind := config.task.rewrite):
        return case
    split = config.task.held_out.wordings or config.split
    random = random_stream("rewrite", *(each.position for each in case.scene.objects))
    if not (goal := rewritten(case, case.goals[0], kind, split, catalogue, random)):
        raise RollyardError(
            f"Task {case.task} has a scene in which no name is {kind}. It needs two objects on the "
            "table, and more in --objects than a scene holds."
        )
    if not goal.refusal:
        return case.model_copy(update={"goals": (goal, *case.goals[1:])})
    return case.model_copy(update={"goals": (goal,), "disturbances": (), "rule": RULE})


@dataclass(frozen=True)
class SeededCases(CaseSource):
    """For a world that draws its own first states. Tasks take turns, and case i of each
    has the seed S + i in `evaluate --seed S`."""

    instructions: Mapping[str, str]  # by task
    embodiment: Embodiment
    time_limit: float
    rule: str
    stream: Stream
    seed: int
    split: Split
    salt: str = ""  # enters the ids, and nothing else
    frame_every: int = 1  # steps between the frames that are kept
    seed_stride: int = 1  # `evaluate --seed S` begins at S times this
    at_any_step: bool = False

    def __post_init__(self) -> None:
        most = COLLECT_SEEDS // 2 // self.seed_stride - 1
        if self.stream == "evaluate" and not 0 <= self.seed <= most:
            raise RollyardError(
                f"Give a --seed from 0 to {most}. Higher ones are kept for `collect`."
            )

    def cases(self, catalogue: Catalogue, units: range) -> list[Case]:
        first = self.seed * self.seed_stride
        if self.stream == "collect":
            offset = int(stable_id(self.seed, self.split), 16) % _SEEDS_APART
            first = COLLECT_SEEDS + offset
        tasks = [*self.instructions]
        return [self._case(tasks[unit % len(tasks)], first + unit // len(tasks)) for unit in units]

    @property
    def frames(self) -> int:
        """The most that an episode has."""
        return math.ceil(self.time_limit * self.embodiment.rate / self.frame_every)

    def _case(self, task: str, seed: int) -> Case:
        name = stable_id(self.salt, task, seed)
        return Case(
            id=name,
            scene_id=name,
            task=task,
            task_kind=task,
            split=self.split,
            embodiment=self.embodiment,
            goals=(Goal(instruction=self.instructions[task]),),
            seed=seed,
            rule=self.rule,
            time_limit=self.time_limit,
            at_any_step=self.at_any_step,
            details={"frame_every": self.frame_every},
        )


@dataclass(frozen=True)
class FixedCases(CaseSource):
    given: Sequence[Case]

    def cases(self, catalogue: Catalogue, units: range) -> list[Case]:
        return [self.given[unit] for unit in units]


def any_case(stream: str) -> SceneCase:
    """One of the default task, for where a scene is needed and any will do."""
    return SceneCase.of(CaseList((SceneConfig(),), stream).cases(Catalogue(), range(1))[0])
