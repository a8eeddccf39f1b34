"""Finds code by its name: a built-in task's modules, and a user's `module:Class`."""

import pkgutil
import re
import sys
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import xxhash

from rollyard.platform.core.errors import RollyardError, described, unknown_name

_TASKS = "rollyard.platform.tasks"


@cache
def task_names() -> tuple[str, ...]:
    """A folder under `tasks` is a task, so adding one changes nothing else."""
    return tuple(each.name for each in pkgutil.iter_modules(import_module(_TASKS).__path__))


@cache
def task_module(kind: str, name: str) -> ModuleType | None:
    """A module in a built-in task's folder. A name in stored data can load nothing else."""
    module = f"{_TASKS}.{kind}.{name}"
    return import_module(module) if kind in task_names() and find_spec(module) else None


def names_a_class(name: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.]*:\w+", name))


@dataclass(frozen=True)
class UserClass:
    name: str  # `module:Class`
    folder: Path = field(default_factory=Path.cwd)  # where the module is looked for first

    def find(self) -> Any:
        module, _, attribute = self.name.partition(":")
        if str(self.folder) not in sys.path:
            sys.path.insert(0, str(self.folder))
        try:
            found = import_module(module)
        except Exception as error:  # the user's code may raise anything
            is_absent = isinstance(error, ModuleNotFoundError) and not self.digest
            remedy = f"It must be installed or in {self.folder}" if is_absent else "Fix that"
            raise RollyardError(f"Cannot import {module}: {described(error)}. {remedy}.") from error
        if not hasattr(found, attribute):
            classes = [name for name, each in vars(found).items() if isinstance(each, type)]
            raise RollyardError(f"In {module}: {unknown_name('class', attribute, classes)}")
        return getattr(found, attribute)

    def make(self, **arguments: Any) -> Any:
        return made(self.find(), self.name, **arguments)

    @property
    def digest(self) -> str | None:
        """Of the module's own file. Finding it runs none of the module."""
        places, found = [str(self.folder), *sys.path], None
        for name in self.name.partition(":")[0].split("."):
            found = PathFinder.find_spec(name, places)
            places = list(found.submodule_search_locations or ()) if found else []
        if not (found and found.origin):
            return None
        return xxhash.xxh3_128_hexdigest(Path(found.origin).read_bytes())


def made(maker: Any, name: str, /, **arguments: Any) -> Any:
    """An instance of a user's class."""
    if missing := sorted(getattr(maker, "__abstractmethods__", ())):
        raise RollyardError(f"{name} is not whole. Give it a `{missing[0]}` method.")
    try:
        return maker(**arguments)
    except Exception as error:  # the user's code may raise anything
        given = f"the arguments {', '.join(arguments)}" if arguments else "no arguments"
        raise RollyardError(
            f"Cannot make {name}: {described(error)}. It must be a class that takes {given}."
        ) from error
