"""Each command with its positional fields. Its function and its config are found by its name."""

from importlib import import_module

from rollyard.platform.config import Config

COMMANDS: dict[str, tuple[str, ...]] = {
    "demo": (),
    "doctor": (),
    "collect": (),
    "perturb": ("store",),
    "build": ("stores",),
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


def config_of(command: str) -> type[Config]:
    return getattr(import_module("rollyard"), f"{command.title().replace('_', '')}Config")
