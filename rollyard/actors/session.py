"""A connection to Ray: a private local one on loopback, or the user's cluster."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from unittest import mock

import psutil
import ray
from ray._private import node, ray_constants, utils

from rollyard.platform.core.errors import RollyardError

_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
_PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this is what keeps Ray on loopback, on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}
_ON_A_RIG = {"RAY_worker_niceness": "0"}  # or any other program would come before the watchdog


@contextmanager
def ray_session(address: str | None, rig: str | None = None) -> Iterator[None]:
    """Use the session that is open, or open one and close it afterwards.

    A private Ray is given the resource `rig`: this machine is then the one wired to it.
    """
    with ExitStack() as stack:
        if not ray.is_initialized():
            address = address or job_address()
            stack.enter_context(_cluster(address) if address else _private_ray(rig))
        try:
            yield
        except ray.exceptions.RayTaskError as error:
            cause = error.cause
            while isinstance(cause, ray.exceptions.RayTaskError):
                cause = cause.cause
            if isinstance(cause, RollyardError):
                raise cause from None
            raise
        except ray.exceptions.RayActorError:
            raise RollyardError(
                "A Ray actor kept dying, perhaps for lack of memory. Lower --workers, and run the "
                "same command again. Nothing that was committed is lost."
            ) from None


def job_address() -> str | None:
    """The cluster whose job this process is."""
    return os.environ.get("RAY_ADDRESS") if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ else None


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    if address.startswith(("http://", "https://", "ray://")):
        raise RollyardError(
            f"{address} is for clients outside the cluster. On a node, give --address auto; from "
            "elsewhere, use `rollyard submit --address http://HOST:8265 -- COMMAND`."
        )
    if address == "local":
        raise RollyardError("For a local Ray, leave --address out.")
    try:
        ray.init(address, **_QUIET)
    except (ConnectionError, ValueError) as error:
        raise RollyardError(f"Cannot reach Ray at {address} ({error}). Check --address.") from None
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def _private_ray(rig: str | None) -> Iterator[None]:
    earlier = set(psutil.Process().children(recursive=True))
    with (
        tempfile.TemporaryDirectory(prefix="rollyard-", ignore_cleanup_errors=True) as folder,
        mock.patch.dict(os.environ, _PRIVATE | (_ON_A_RIG if rig else {})),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        try:
            # Even with the dashboard and usage statistics off, Ray's API server asks the cloud
            # metadata addresses who hosts it. Nothing here needs that server, nor the full agent,
            # which is slow to start and opens ports for jobs and metrics.
            with (
                mock.patch.object(node.Node, "start_api_server"),
                mock.patch.object(utils, "get_dashboard_dependency_error", ImportError),
            ):
                own: dict[str, Any] = {"resources": {rig: 1} if rig else None, "_temp_dir": folder}
                ray.init("local", include_dashboard=False, **(own | _QUIET))
            yield
        finally:
            _shut_down(earlier)


def _shut_down(earlier: set[psutil.Process]) -> None:
    """Ray's workers can outlive `shutdown` by seconds, so wait for them and end the slow ones."""
    started = [
        process
        for child in psutil.Process().children()
        if child not in earlier and _is_rays(child)
        for process in (child, *child.children(recursive=True))
    ]
    try:
        ray.shutdown()
    finally:
        for process in started:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(started, timeout=0.5)


def _is_rays(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return any(word.startswith(ray.__path__[0]) for word in process.cmdline())
    return False
