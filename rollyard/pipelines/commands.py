"""Each command with its positional fields. Its function and its config are found by its name."""

from collections.abc import Callable
from importlib import import_module
from keyword import iskeyword
from typing import Any

from rollyard.platform.config import Config

COMMANDS: dict[str, tuple[str, ...]] = {
    "demo": (),
    "doctor": (),
    "collect": (),
    "import": ("path",),
    "perturb": ("store",),
    "build": ("stores",),
    "export": ("store",),
    "inspect": ("path",),
    "verify": ("path",),
    "train": ("model", "shards"),
    "evaluate": (),
    "calibrate": ("world", "stores"),
    "probe": ("shards",),
    "study": (),
    "serve": ("policy",),
    "agree": ("paths",),
    "report": ("paths",),
    "run": ("recipe",),
    "stage": ("model",),
    "submit": ("entrypoint",),
    "status": ("job_id",),
    "stop": ("job_id",),
}
# Typed as `rollyard robot check`, and called as `rollyard.robot_check`.
ROBOT_COMMANDS: dict[str, tuple[str, ...]] = {
    "check": ("rig",),
    "freeze": ("rig",),
    "judge": ("run",),
    "status": ("rig",),
    "clear": ("rig",),
}


def function_of(command: str) -> Callable[[Any], Any]:
    """`import` is a keyword, so its function is `import_`."""
    return getattr(import_module("rollyard"), command + "_" * iskeyword(command))


def config_of(command: str) -> type[Config]:
    return getattr(import_module("rollyard"), f"{command.title().replace('_', '')}Config")
