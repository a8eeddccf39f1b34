"""A suite: a fixed list of cases, the same for every policy."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from rollyard.platform.core.case import Split, Variant
from rollyard.platform.core.config import Config
from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.core.plugins import task_module
from rollyard.platform.scenes.settings import DEFAULT_TASK, AnyTask, TaskSettings
from rollyard.platform.storage.location import locate
from rollyard.platform.storage.user_files import load_config

BASIC = "basic"  # the suite that every task has
_BASIC_SCENES = 200

OVERALL = "all"  # stands for every task at once


class Condition(Config):
    """One kind of case. Results are reported under its task's name."""

    split: Split = "train"
    cluster: Literal["scene", "object"] = "scene"
    """With `object`, the rate is meant for further objects, so a family's rollouts are one draw."""
    task: AnyTask


class Suite(Config):
    conditions: tuple[Condition, ...] = Field(min_length=1)
    scenes: PositiveInt = 20
    """Of each condition, unless --trials says otherwise."""
    variants: tuple[Variant, ...] = Field(("base",), min_length=1)
    """The cases made of each scene."""
    kit: PositiveInt | None = None
    """Scenes draw on so many objects, each with one colour and size, and ask for each in turn."""

    @property
    def size(self) -> int:
        return len(self.conditions) * self.scenes * len(self.variants)

    @property
    def by_object(self) -> dict[str, bool]:
        """For each condition, whether its rate is meant for further objects."""
        return {each.task.name: each.cluster == "object" for each in self.conditions}

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names = [OVERALL, *(each.task.name for each in self.conditions)]
        if len(set(names)) < len(names):
            raise ValueError(f"give each condition a task.name of its own, other than '{OVERALL}'")
        if len(set(self.variants)) < len(self.variants):
            raise ValueError("name each variant once")
        if self.kit and (len(self.conditions) > 1 or {*self.variants} - {"base", "reworded"}):
            raise ValueError("a `kit` takes one condition, and the variants base and reworded")
        return self


def load_suite(name: str, tasks: Sequence[TaskSettings] = ()) -> Suite:
    """A file, or the suites of this name of all the tasks as one."""
    named = _suites_of(DEFAULT_TASK)
    if name not in named and (file := locate(name)).is_file():
        if tasks:
            raise RollyardError(f"The conditions of {file} name their tasks. Leave --task out.")
        return load_config(Suite, file)

    suites = [_named(name, each) for each in tasks] or [_known(name, named)]
    conditions = [condition for each in suites for condition in each.conditions]
    return load_config(Suite, None, dict(suites[0]) | {"conditions": conditions})


def _suites_of(kind: str) -> dict[str, Suite]:
    module = task_module(kind, "suites")
    return module.SUITES if module else {}


def _named(name: str, task: TaskSettings) -> Suite:
    """A task with settings of the user's is tried on just those."""
    own = {} if task.model_fields_set - {"kind"} else _suites_of(task.kind)
    return _known(
        name, {BASIC: Suite(conditions=(Condition(task=task),), scenes=_BASIC_SCENES)} | own
    )


def _known(name: str, suites: dict[str, Suite]) -> Suite:
    if name not in suites:
        raise RollyardError(
            f"{unknown_name('suite', name, suites)} Or give the path of a YAML file."
        )
    return suites[name]
