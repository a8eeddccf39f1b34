"""What the name of a Gymnasium environment or a benchmark stands for."""

import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from rollyard.platform.core.config import merge
from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.core.plugins import UserClass
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.guests.pythons import built_python, named_python
from rollyard.platform.storage.location import locate
from rollyard.platform.storage.user_files import load_config
from rollyard.platform.worlds.gym.config import GymConfig, GymTask
from rollyard.platform.worlds.gym.presets import PRESETS
from rollyard.platform.worlds.gym.presets.preset import USUAL_SIZE, Preset
from rollyard.platform.worlds.gym.process import Launch
from rollyard.platform.worlds.mujoco.render_backend import Backend

_SUCCESS_KEYS = ("success", "is_success")
_OPERATIONAL = {"python", "share_process", "timeout"}


def names_gym(name: str) -> bool:
    kind = name.partition("#")[0].partition(":")[0]
    return kind == "gym" or kind in PRESETS


def names_a_preset(name: str) -> bool:
    """Such a name runs Rollyard's own choice of code, and reads no file of the user's."""
    return "#" not in name and name.partition(":")[0] in PRESETS


def usual_image_size(name: str) -> int:
    """Of any `--env`, for a policy that asks for none."""
    kind, _, rest = name.partition("#")[0].partition(":")
    return PRESETS[kind](rest, None).image_size if kind in PRESETS else USUAL_SIZE


@dataclass(frozen=True)
class GymSpec:
    """All that is known of it without running it."""

    text: str  # as the user wrote it
    preset: Preset  # a user's own environment has one with no packages
    config: GymConfig
    folder: Path | None  # where the user's modules are

    @classmethod
    def parse(cls, text: str, image_size: int | None) -> Self:
        name, _, file = text.partition("#")
        kind, _, rest = name.partition(":")
        if kind != "gym":
            preset, folder = PRESETS[kind](rest, image_size), None
        elif rest:
            preset = Preset(rest.rpartition(":")[2], rest, (), {}, image_size or USUAL_SIZE)
            folder = Path.cwd()
        else:
            raise RollyardError("Name the environment, as in gym:ID or gym:module:ID.")

        own = load_config(GymConfig, locate(file)).model_dump(exclude_unset=True) if file else {}
        # A preset's cameras are replaced whole, so that a config can leave some out.
        values = merge(preset.config, own) | {x: own[x] for x in ("cameras",) if x in own}
        spec = cls(text, preset, load_config(GymConfig, None, values), folder)

        python, source = spec.config.python, file
        if not python and preset.packages:
            python, source = os.environ.get(spec._variable), spec._variable
        python = named_python(python, source) if python else None
        return replace(spec, config=spec.config.model_copy(update={"python": python}))

    @property
    def name(self) -> str:
        """Without the config's file."""
        return self.text.partition("#")[0]

    @property
    def digest(self) -> str:
        """Changes with the config or the file of a user's module, and not with a path."""
        module = UserClass(self.preset.id, self.folder).digest if self.folder else None
        settings = self.config.model_dump_json(exclude=_OPERATIONAL)
        return stable_id(self.name, settings, module)

    @property
    def success_keys(self) -> tuple[str, ...]:
        return (self.config.success,) if self.config.success else _SUCCESS_KEYS

    @property
    def tasks(self) -> dict[str, GymTask]:
        """An environment that is one task lends it its name."""
        name = self.preset.robot
        own = GymTask(instruction=self.config.instruction or f"Do the task of {name}.")
        tasks = self.config.tasks or {name: own}
        if unknown := [each for each in self.config.only if each not in tasks]:
            raise RollyardError(unknown_name(f"task of {self.name}", unknown[0], tasks))
        return {each: tasks[each] for each in self.config.only or tasks}

    def launch(self, renderer: Backend, renders: bool) -> Launch:
        """This builds a preset's Python, if it is the first use on this machine."""
        config, preset, python = self.config, self.preset, self.config.python
        if is_built := bool(not python and preset.packages):
            python = built_python(self._kind, preset.packages, self._variable)
        settings = {
            "id": preset.id,
            "arguments": config.arguments | ({"render_mode": "rgb_array"} if renders else {}),
            "tasks": {name: task.arguments for name, task in self.tasks.items()},
            "step_limit": config.step_limit,
            "success": self.success_keys,
            "stop_at_success": config.stop_at_success,
            "info": [each.info for each in config.figures.values()],
            "teacher": config.teacher,
        }
        python = python or sys.executable
        return Launch(self.name, python, is_built, self.folder, renderer, config.timeout, settings)

    @property
    def _kind(self) -> str:
        return self.name.partition(":")[0]

    @property
    def _variable(self) -> str:
        return f"ROLLYARD_{self._kind.upper()}_PYTHON"
