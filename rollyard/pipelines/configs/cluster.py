"""The configs of the commands that serve a cluster."""

import os
from pathlib import Path

from pydantic import Field, field_validator

from rollyard.pipelines.configs.base import Rendering
from rollyard.platform.config import Config
from rollyard.platform.store.location import Location


class _JobsApi(Config):
    address: str = Field(
        default_factory=lambda: os.environ.get("RAY_API_SERVER_ADDRESS", ""), validate_default=True
    )
    """The cluster's Jobs API, as http://HOST:8265. By default, RAY_API_SERVER_ADDRESS."""

    @field_validator("address")
    @classmethod
    def _is_http(cls, address: str) -> str:
        if not address.startswith(("http://", "https://")):
            raise ValueError("give the Jobs API's URL, as --address http://HOST:8265")
        return address.rstrip("/")


class SubmitConfig(_JobsApi):
    """Run a command as a Ray job, follow its log, and exit with its status."""

    entrypoint: tuple[str, ...] = Field(min_length=1)
    """After --, any command. Before one of Rollyard's own, `rollyard` may be left out."""
    working_dir: Path | None = None
    """A folder to send along, which the command runs in. It leaves out what .gitignore lists."""
    wait: bool = True
    """Follow the job to its end."""


class StatusConfig(_JobsApi):
    """Show a job's state, or that of every job."""

    job_id: str | None = None
    follow: bool = False
    """Follow its log to its end, and exit with its status."""


class StopConfig(_JobsApi):
    """Stop a job. What it has committed stays."""

    job_id: str


class RunConfig(Config):
    """Run a recipe's steps in order, skipping what is finished and resuming what is not."""

    recipe: Location
    """A YAML file."""
    out: Location
    """What $out stands for in the recipe."""
    address: str | None = None
    """A running Ray cluster. By default, a private local one on loopback."""


class StageConfig(Config):
    """Copy a pretrained model to storage that nodes without internet can read."""

    model: str = Field(min_length=1)
    """A Hugging Face name, or a folder."""
    out: Location
    """Give this in place of the model's name when training."""


class DoctorConfig(Rendering):
    """Check that this machine, or each node of a cluster, can render, store and train."""

    address: str | None = None
    """A running Ray cluster to check, in place of a private local one."""
    storage: Location | None = None
    """A folder or an s3:// URL that each node should be able to write and read."""
