"""The list of commands. Each one's function and config are found by its name."""

from abc import abstractmethod
from collections.abc import Callable
from contextvars import ContextVar
from importlib import import_module
from typing import Any, NamedTuple

from pydantic import BaseModel

from rollyard.platform.core.config import Config

# Whether the process is Rollyard's own. In a user's, drawing would take over its GL context.
IS_COMMAND = ContextVar("is_command", default=False)


class Ongoing(BaseModel):
    """The result of a command that goes on in the background, such as by serving a page."""

    @abstractmethod
    def close(self) -> None: ...


class Command(NamedTuple):
    summary: str  # here, so that listing the commands loads none of them
    positional: tuple[str, ...] = ()


COMMANDS = {
    "demo": Command("Run the whole loop at a small size, and write a report."),
    "doctor": Command(
        "Check that a machine or a cluster can work, or that a policy is wired to its world."
    ),
    "collect": Command("Collect episodes in simulation, or in an environment."),
    "tasks": Command("List the built-in tasks."),
    "check": Command(
        "Check an Embodiment, Task, World or Policy of your own, or a store's episodes.",
        ("subject",),
    ),
    "import": Command(
        "Import LeRobot, RLDS, robomimic, LIBERO, ALOHA, ManiSkill, diffusion_policy or UMI data.",
        ("path",),
    ),
    "perturb": Command(
        "Replay successful episodes with perturbations, and keep the physical failures.", ("store",)
    ),
    "list": Command("List a store's episodes, with their outcomes and failures.", ("store",)),
    "select": Command("Merge, filter, sample and split episodes into a new store.", ("stores",)),
    "build": Command("Build T, B and G records and video clips into Zarr shards.", ("stores",)),
    "export": Command(
        "Export episodes, with their outcomes and kinds of failure, for other tools.", ("stores",)
    ),
    "inspect": Command("Count and digest a store, shard set, checkpoint or run.", ("path",)),
    "verify": Command(
        "Read a store, shard set, checkpoint or run, and name any damage.", ("path",)
    ),
    "train": Command("Train a model with DeepSpeed workers under Ray Train.", ("model", "shards")),
    "evaluate": Command(
        "Run policies on a suite, in simulation, in a world model or on a real arm."
    ),
    "calibrate": Command(
        "Measure how far a world model can be believed, for its runs' trust cards.",
        ("world", "stores"),
    ),
    "judge": Command("Score a store's videos with a trained judge.", ("checkpoint", "store")),
    "probe": Command(
        "Ask Sys1 checkpoints the held-out B and G questions of a shard set.", ("shards",)
    ),
    "study": Command(
        "Train Sys1's experimental variants on equal data and steps, and compare them on `study`."
    ),
    "serve": Command(
        "Offer a policy over the openpi WebSocket protocol, until interrupted.", ("policy",)
    ),
    "agree": Command(
        "Measure how well one world's success rates stand in for another's.", ("paths",)
    ),
    "report": Command(
        "Write one self-contained HTML page about runs, stores, shards and checkpoints.", ("paths",)
    ),
    "view": Command(
        "Serve a local page on which to play, compare and label the episodes of stores and runs.",
        ("paths",),
    ),
    "run": Command(
        "Run a recipe's steps in order, skipping what is finished and resuming what is not.",
        ("recipe",),
    ),
    "stage": Command(
        "Copy a pretrained model to storage that nodes without internet can read.", ("model",)
    ),
    "submit": Command(
        "Run a command as a Ray job, follow its log, and exit with its status.", ("entrypoint",)
    ),
    "status": Command(
        "Show how far an output has come, or the state of a cluster's jobs.", ("job_id",)
    ),
    "stop": Command("Stop a job. What it has committed stays.", ("job_id",)),
}
# Typed as `rollyard robot check`, and called as `rollyard.robot_check`.
ROBOT_COMMANDS = {
    "check": Command("Commission a rig, with scripted moves in free air.", ("rig",)),
    "freeze": Command(
        "Begin a run on a rig, by fixing everything that bears on its score.", ("rig",)
    ),
    "judge": Command(
        "Serve the page on which a run's videos are judged, blind to the policy.", ("run",)
    ),
    "status": Command("Show who holds a rig, who waits for it, and why it last stopped.", ("rig",)),
    "clear": Command("Clear a fault or an emergency stop, after looking the rig over.", ("rig",)),
}


def function_of(command: str) -> Callable[[Any], Any]:
    """Python has its own `import` and `list`, so those functions end in an underscore."""
    return getattr(import_module("rollyard"), command + "_" * (command in ("import", "list")))


def config_of(command: str) -> type[Config]:
    return getattr(import_module("rollyard"), f"{command.title().replace('_', '')}Config")
