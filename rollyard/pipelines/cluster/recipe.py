"""`rollyard run`"""

from string import Template
from typing import Any

from pydantic import BaseModel, Field

from rollyard.actors.session import ray_session
from rollyard.pipelines.commands import COMMANDS, config_of, function_of
from rollyard.platform.core.config import Config
from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.core.progress import console
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.user_files import load_config


class RunConfig(Config):
    """Run a recipe's steps in order, skipping what is finished and resuming what is not."""

    recipe: Location
    """A YAML file."""
    out: Location
    """What $out stands for in the recipe."""
    address: str | None = None
    """A running Ray cluster. By default, a private local one on loopback."""


_STEPS = COMMANDS.keys() - {"run", "submit", "status", "stop", "serve"}


class Recipe(Config):
    steps: tuple[dict[str, dict[str, Any]], ...] = Field(min_length=1)


class StepResult(BaseModel):
    command: str
    out: Location | None
    result: dict[str, Any]


class RunResult(BaseModel):
    ok: bool
    """False if a step that checks something found a problem. The run ends there."""
    steps: list[StepResult]


def run(config: RunConfig) -> RunResult:
    steps, done = read_recipe(config.recipe, config.out), list[StepResult]()
    with ray_session(config.address):
        for number, (command, settings) in enumerate(steps, 1):
            console.print(f"Step {number} of {len(steps)}: {command}")
            result = function_of(command)(settings).model_dump(mode="json")
            done.append(
                StepResult(command=command, out=getattr(settings, "out", None), result=result)
            )
            if not result.get("ok", True):
                return RunResult(ok=False, steps=done)
    return RunResult(ok=True, steps=done)


def read_recipe(file: Location, out: Location) -> list[tuple[str, Config]]:
    """Every step's settings, so that a mistake in the last is found before the first runs."""
    steps = []
    for number, step in enumerate(load_config(Recipe, file).steps, 1):
        try:
            if len(step) != 1:
                raise RollyardError("Write one command with its settings, as `- collect: {...}`.")
            ((command, values),) = step.items()
            if command not in _STEPS:
                raise RollyardError(unknown_name("command", command, _STEPS))
            if "address" in values:
                raise RollyardError("All steps share one cluster. Give --address to `run` itself.")
            steps.append((command, load_config(config_of(command), None, _filled(values, out))))
        except RollyardError as error:
            raise RollyardError(f"{file}, step {number}: {error}") from None
    return steps


def _filled(value: Any, out: Location) -> Any:
    match value:
        case dict():
            return {key: _filled(each, out) for key, each in value.items()}
        case list():
            return [_filled(each, out) for each in value]
        case str():
            try:
                return Template(value).substitute(out=out)
            except (KeyError, ValueError):
                raise RollyardError(f"In '{value}', write $out, or $$ for a dollar.") from None
    return value
