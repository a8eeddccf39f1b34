"""`rollyard status`"""

import os
from typing import Literal

from pydantic import BaseModel, Field

from rollyard.pipelines.cluster.jobs import JobResult, JobsResult, job_status
from rollyard.platform.core.config import Config
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.formats.lerobot.layout import EXPORT, INFO
from rollyard.platform.storage.location import Location, locate
from rollyard.platform.storage.pace import Pace
from rollyard.platform.storage.store import Store, under


class StatusConfig(Config):
    """Show how far an output has come, or the state of a cluster's jobs."""

    job_id: str | None = None
    """A job, or the folder that a command writes. Without either, every job."""
    address: str = Field(default_factory=lambda: os.environ.get("RAY_API_SERVER_ADDRESS", ""))
    """The cluster's Jobs API, as http://HOST:8265. By default, RAY_API_SERVER_ADDRESS."""
    follow: bool = False
    """Follow a job's log to its end, and exit with its status."""


class OutputStatus(BaseModel):
    command: str
    state: Literal["running", "stopped", "finished"]
    done: int | None = None
    total: int | None = None
    """Episodes, cases or steps."""
    seconds_left: int | None = None
    outcomes: dict[str, int] = {}
    """So far."""


def status(config: StatusConfig) -> OutputStatus | JobResult | JobsResult:
    name = config.job_id
    if not (name and ("/" in name or not config.address or locate(name).exists())):
        return job_status(config.address, name, config.follow)
    if config.follow:
        raise RollyardError(f"--follow is for a job, and {name} is a folder. Leave it out.")
    if "/" not in name and not locate(name).exists():
        raise RollyardError(
            f"There is no folder {name}. For a job, add --address http://HOST:8265."
        )
    return _status_of(locate(name))


def _status_of(root: Location) -> OutputStatus:
    if (root / EXPORT).is_file():
        command, is_finished, outcomes = "export", (root / INFO).is_file(), {}
    else:
        store = Store(root)
        command, is_finished = store.manifest.command, store.manifest.finished
        outcomes = under(store.counts, "outcome")

    pace = Pace.read(root)
    if not pace or (is_finished and not pace.is_running):
        state: Literal["finished", "stopped"] = "finished" if is_finished else "stopped"
        return OutputStatus(command=command, state=state, outcomes=outcomes)
    return OutputStatus(
        command=command,
        state="running" if pace.is_running else "stopped",
        done=pace.done,
        total=pace.total,
        seconds_left=None if pace.seconds_left is None else round(pace.seconds_left),
        outcomes=outcomes,
    )
