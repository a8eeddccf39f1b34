"""A connection to Ray: a private local one on loopback, or the user's cluster."""

import logging
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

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
# A socket's path has at most 107 bytes, and Ray adds 64 to its folder's.
_LONGEST_FOLDER = 43


@contextmanager
def ray_session(address: str | None, rig: str | None = None) -> Iterator[None]:
    """Use the session that is open, or open one and close it afterwards.

    A private Ray is given the resource `rig`: this machine is then the one wired to it.
    """
    with ExitStack() as stack:
        if not ray.is_initialized():
            address = address or job_address()
            stack.enter_context(_sigterm_handler_kept())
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
        except ray.exceptions.OutOfMemoryError:
            raise RollyardError(
                "A node ran out of memory, and Ray ended this job's workers. Stop other jobs, "
                "or lower --workers or a training's --memory-gb. The same command goes on from "
                "what was committed."
            ) from None
        except ray.exceptions.RayActorError:
            raise RollyardError(
                "A Ray actor kept dying, perhaps for lack of memory. Lower --workers, and run the "
                "same command again. Nothing that was committed is lost."
            ) from None


def is_in_ray() -> bool:
    return ray.is_initialized() or bool(job_address())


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
        _init(address)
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
        _ray_folder() as folder,
        variables_set(_PRIVATE | (_ON_A_RIG if rig else {})),
        # Ray read the variable for loopback when it was imported, and `init` replaces a loopback
        # address that it is given with the machine's public one.
        _overridden(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        try:
            # Ray has no setting for either of these. Even with the dashboard and usage statistics
            # off, it starts its API server, which asks the cloud metadata addresses who hosts it.
            # And it starts its full agent, which is slow and opens ports for jobs and metrics,
            # unless it finds a package missing.
            with (
                _overridden(node.Node, "start_api_server", lambda *_, **__: None),
                _overridden(utils, "get_dashboard_dependency_error", ImportError),
            ):
                resources = {rig: 1} if rig else None
                _init("local", include_dashboard=False, resources=resources, _temp_dir=folder)
            yield
        finally:
            _shut_down(earlier)


@contextmanager
def _ray_folder() -> Iterator[str]:
    """Logs and spilled objects stay under TMPDIR. A long one is reached by a short link."""
    with tempfile.TemporaryDirectory(prefix="rollyard-", ignore_cleanup_errors=True) as folder:
        if len(os.fsencode(folder)) <= _LONGEST_FOLDER:
            yield folder
            return
        with tempfile.TemporaryDirectory(prefix="rollyard-", dir="/tmp") as short:
            os.symlink(folder, link := f"{short}/ray")  # noqa: PTH211
            yield link


def _init(address: str, **options: Any) -> None:
    """Connects, and leaves SIGTERM to the program's own handler.

    Ray puts two handlers in its place. The one in C++ aborts the process after three seconds, in
    the middle of its clean-up. The one in Python exits.
    """
    handler = signal.getsignal(signal.SIGTERM)
    try:
        with _overridden(ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True):
            ray.init(address, **_QUIET, **options)
    except SystemExit:
        if callable(handler):
            handler(signal.SIGTERM, None)
        raise
    finally:
        _handle_sigterm(handler)


@contextmanager
def _sigterm_handler_kept() -> Iterator[None]:
    """A program with no handler of its own exits, and so still ends the session."""
    earlier = signal.getsignal(signal.SIGTERM)
    if earlier is signal.SIG_DFL:
        _handle_sigterm(lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        _handle_sigterm(earlier)


def _handle_sigterm(handler: Any) -> None:
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)


@contextmanager
def variables_set(variables: Mapping[str, str]) -> Iterator[None]:
    """For a setting that a library, or a process that it starts, takes only from there."""
    earlier = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(earlier)


@contextmanager
def _overridden(owner: object, name: str, value: object) -> Iterator[None]:
    """Raises if Ray no longer has that name, so that no protection is lost unnoticed."""
    earlier = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, earlier)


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
        with suppress(FileNotFoundError):  # psutil can raise it for one that has just ended
            psutil.wait_procs(started, timeout=0.5)


def _is_rays(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return any(word.startswith(ray.__path__[0]) for word in process.cmdline())
    return False
