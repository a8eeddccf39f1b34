"""`rollyard submit`, `status` and `stop`: a client of the Ray Jobs API."""

import asyncio
import os
import re
import shlex
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import aiohttp
from pydantic import BaseModel, Field, field_validator
from ray._private import ray_constants
from ray._private.runtime_env import packaging
from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobStatus, JobSubmissionClient

from rollyard.actors.session import variables_set
from rollyard.pipelines.commands import COMMANDS
from rollyard.platform.core.config import Config
from rollyard.platform.core.errors import RollyardError, without_secrets
from rollyard.platform.core.progress import console
from rollyard.platform.policies.address import public_name
from rollyard.platform.storage.location import locate
from rollyard.platform.storage.user_files import load_config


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
    """A folder to send along, which the command runs in. It leaves out what .gitignore and
    .rayignore list, and the rest must be under 100 MiB."""
    wait: bool = True
    """Follow the job to its end."""


class StopConfig(_JobsApi):
    """Stop a job. What it has committed stays."""

    job_id: str


_POLL_PERIOD = 0.5  # s
_ZIP_ENTRY = 76  # bytes of headers, which also hold the name twice


class Job(BaseModel):
    job_id: str
    status: str
    entrypoint: str
    message: str
    """Ray's first line on why it waits or has ended."""


class JobResult(Job):
    exit_code: int | None = None
    """Of a job that was followed to its end. One that was stopped, or never ran, has 1."""


class JobsResult(BaseModel):
    jobs: list[Job]


def submit(config: SubmitConfig) -> JobResult:
    words, folder = [*config.entrypoint], config.working_dir
    if words[0] in (*COMMANDS, "robot"):
        words.insert(0, "rollyard")
    # Ray keeps a job's command, and shows it to everyone who can list jobs.
    for url in re.findall(r"(?i)\bs3://\S+", " ".join(words)):
        locate(url)
    for name in re.findall(r"(?i)\bwss?://[^\s'\"]+", " ".join(words)):
        if public_name(name) != name:
            raise RollyardError(
                f"{public_name(name)} holds a secret, and everyone who can list jobs would see it. "
                "Put the policy in a --config file, or its key in ROLLYARD_API_KEY on the cluster."
            )
    if folder:
        _require_sendable(folder)
    for word in words[1:] if not folder else ():
        if not Path(word).is_absolute() and os.path.isfile(word):  # noqa: PTH113 (any text)
            raise RollyardError(f"The cluster does not have {word}. Add --working-dir .")

    with _connected(config.address) as client:
        job_id = client.submit_job(
            entrypoint=shlex.join(words),
            runtime_env={"working_dir": str(folder.resolve())} if folder else None,
        )
        console.print(f"Job {job_id} goes on if this command ends. `rollyard stop` ends it.")
        return _follow(client, job_id) if config.wait else _result(client, job_id)


def _require_sendable(folder: Path) -> None:
    """Ray would pack a folder of any size, and only then meet its server's limit.

    The walk is Ray's own, so it leaves out the same files. Ray's zip is not compressed.
    """
    if not folder.is_dir():
        raise RollyardError(f"--working-dir {folder} is not a folder. Check the path.")
    root, limit = folder.resolve(), ray_constants.DASHBOARD_CLIENT_MAX_SIZE
    sizes, total = Counter[str](), _ZIP_ENTRY

    def add(path: Path) -> None:
        nonlocal total
        if path != root:
            name = path.relative_to(root)
            size = _ZIP_ENTRY + 2 * len(os.fsencode(name))
            size += path.stat().st_size if path.is_file() else 0
            sizes[name.parts[0]] += size
            total += size

    left_out = packaging._get_excludes(root, ray_constants.get_runtime_env_default_excludes())
    use_gitignore = os.environ.get(ray_constants.RAY_RUNTIME_ENV_IGNORE_GITIGNORE) != "1"
    packaging._dir_travel(root, [left_out, lambda _: total >= limit], add, use_gitignore)
    if total >= limit:
        raise RollyardError(
            f"--working-dir {folder} holds more than the {limit >> 20} MiB that Ray Jobs takes, "
            f"much of it in {sizes.most_common(1)[0][0]}. List what the job does not need in "
            f"{folder / '.rayignore'}, and put data and weights on S3 or in a shared folder."
        )


def job_status(address: str, job_id: str | None, follow: bool) -> JobResult | JobsResult:
    with _connected(load_config(_JobsApi, None, {"address": address}).address) as client:
        if job_id:
            return (_follow if follow else _result)(client, job_id)
        if follow:
            raise RollyardError("--follow needs a job. `rollyard status` lists them.")
        jobs = sorted(client.list_jobs(), key=lambda each: each.start_time or 0)
        return JobsResult(jobs=[_job(each) for each in jobs if each.submission_id])


def stop(config: StopConfig) -> JobResult:
    with _connected(config.address) as client:
        client.stop_job(config.job_id)
        while not client.get_job_status(config.job_id).is_terminal():
            time.sleep(_POLL_PERIOD)
        return _result(client, config.job_id)


@contextmanager
def _connected(address: str) -> Iterator[JobSubmissionClient]:
    try:
        # Ray would let this variable win over the address that it is given.
        with variables_set({"RAY_API_SERVER_ADDRESS": address}):
            client = JobSubmissionClient(address)
        yield client
    except AuthenticationError:
        raise RollyardError(
            f"{address} refused the token. Set RAY_AUTH_MODE=token, and RAY_AUTH_TOKEN to the "
            "cluster's."
        ) from None
    except (OSError, aiohttp.ClientError) as error:
        raise RollyardError(
            f"Cannot reach the Jobs API at {address} ({error}). Check --address, and any tunnel "
            "to it. Jobs that were running go on."
        ) from None
    except RuntimeError as error:
        raise RollyardError(
            f"{address} answered: {error} `rollyard status` lists its jobs."
        ) from None


def _follow(client: JobSubmissionClient, job_id: str) -> JobResult:
    async def copy_log() -> None:
        async for lines in client.tail_job_logs(job_id):
            print(lines, end="", file=sys.stderr, flush=True)

    client.get_job_info(job_id)  # an unknown job is named here
    asyncio.run(copy_log())
    while not (details := client.get_job_info(job_id)).status.is_terminal():
        time.sleep(_POLL_PERIOD)

    code = details.driver_exit_code or int(details.status != JobStatus.SUCCEEDED)
    # A shell gives 128 + N for a command that signal N ended.
    return JobResult(**dict(_job(details)), exit_code=code if code >= 0 else 128 - code)


def _result(client: JobSubmissionClient, job_id: str) -> JobResult:
    return JobResult(**dict(_job(client.get_job_info(job_id))))


def _job(details: JobDetails) -> Job:
    return Job(
        job_id=details.submission_id or "",
        status=details.status.value.lower(),
        entrypoint=without_secrets(details.entrypoint),
        message=(details.message or "").partition("\n")[0].partition(", last available logs")[0],
    )
