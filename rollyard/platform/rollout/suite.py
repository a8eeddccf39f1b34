"""A suite: a fixed list of cases, the same for every policy."""

from typing import Any, Literal, Self, get_args

from pydantic import Field, PositiveInt, model_validator

from rollyard.platform.core.case import Split, Variant
from rollyard.platform.core.config import Config
from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.storage.location import locate
from rollyard.platform.storage.user_files import load_config
from rollyard.platform.tasks.pick.settings import TaskConfig

OVERALL = "all"  # stands for every task at once


class Condition(Config):
    """One kind of case. Results are reported under its task's name."""

    split: Split = "train"
    cluster: Literal["scene", "object"] = "scene"
    """With `object`, the rate is meant for further objects, so a family's rollouts are one draw."""
    task: TaskConfig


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


def _condition(name: str, held_out: dict[str, Any] | None = None, **changes: Any) -> Condition:
    """Plain requests. What is held out makes the cases test data; all else is as in training."""
    task = {
        "name": name,
        "naming": {"colour": 1, "shape": 1, "colour_shape": 1},
        "approach_share": 0,
        "keep_out_share": 0,
        "change_share": 0,
        "troubles": {},
        "held_out": dict.fromkeys(("assets", "rigs", "layouts", "wordings"), "train")
        | (held_out or {}),
    }
    return Condition(
        split="test" if held_out else "train",
        cluster="object" if "assets" in (held_out or {}) else "scene",
        task=TaskConfig.model_validate(task | changes),
    )


_REAL = Suite(
    conditions=(_condition("kit", {"assets": "test"}, naming={"colour": 1, "colour_shape": 1}),),
    scenes=90,
    variants=("base", "reworded"),
    kit=30,
)

SUITES = {
    "basic": Suite(conditions=(_condition("basic"),), scenes=200),
    "study": Suite(
        conditions=(
            _condition("in_distribution"),
            # A noun alone would test the vocabulary, which is another matter than the object.
            _condition(
                "unseen_objects", {"assets": "test"}, naming={"colour": 1, "colour_shape": 1}
            ),
            _condition("unseen_instructions", {"combinations": "test"}),
            _condition("unseen_cameras", {"rigs": "test", "looks": True}),
            _condition(
                "history_and_recovery",
                change_share=0.25,
                recall_share=0.25,
                troubles={"empty_grasp": 0.25, "object_moves": 0.125, "view_drops": 0.125},
            ),
        ),
        variants=get_args(Variant.__value__),
    ),
    "real": _REAL,
    "pilot": _REAL.model_copy(update={"scenes": 30}),
}


def load_suite(name: str) -> Suite:
    if name in SUITES:
        return SUITES[name]
    if (file := locate(name)).is_file():
        return load_config(Suite, file)
    raise RollyardError(f"{unknown_name('suite', name, SUITES)} Or give the path of a YAML file.")
