"""A suite: a fixed list of cases, the same for every policy."""

from pathlib import Path

from pydantic import Field

from rollyard.platform.config import Config, load_config
from rollyard.platform.contracts.case import Split
from rollyard.platform.errors import RollyardError, unknown_name
from rollyard.platform.sim.task import TaskConfig


class Condition(Config):
    """One kind of case. Results are reported under its task's name."""

    split: Split = "train"
    task: TaskConfig


class Suite(Config):
    conditions: tuple[Condition, ...] = Field(min_length=1)


_PLAIN = TaskConfig(
    name="basic",
    naming={"colour": 1, "shape": 1, "colour_shape": 1},
    approach_share=0,
    keep_out_share=0,
    change_share=0,
    troubles={},
)
SUITES = {"basic": Suite(conditions=(Condition(task=_PLAIN),))}


def load_suite(name: str) -> Suite:
    if name in SUITES:
        return SUITES[name]
    if Path(name).is_file():
        return load_config(Suite, Path(name))
    raise RollyardError(f"{unknown_name('suite', name, SUITES)} Or give the path of a YAML file.")
