"""The one actor of a rig, on the machine that is wired to it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import ray

from rollyard.actors.resources import available
from rollyard.actors.session import ray_session
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.worlds.mujoco.render_backend import gl_variables
from rollyard.platform.worlds.real.control.station import Station
from rollyard.platform.worlds.real.rig_file import RigFile
from rollyard.platform.worlds.real.stops import LeaseError

NAMESPACE = "rollyard"
_CALLERS = 64


class _Remote:
    """A Station's methods, called on its actor."""

    def __init__(self, actor: Any) -> None:
        self._actor = actor

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            try:
                return ray.get(getattr(self._actor, name).remote(*arguments))
            except ray.exceptions.RayTaskError as error:
                if isinstance(error.cause, RollyardError):
                    raise error.cause from None
                raise
            except ray.exceptions.RayActorError:
                raise LeaseError(
                    "The rig's process has died, or cannot be reached. Look the rig over, then "
                    "run the same command again."
                ) from None

        return call


@contextmanager
def station_of(rig: RigFile, address: str | None) -> Iterator[Station]:
    """The actor outlives the job that made it. Ray never restarts it, and never repeats a call."""
    name = f"rig:{rig.name}"
    with ray_session(address, name):
        if not available(name):
            raise RollyardError(
                f"No node of this Ray has the resource {name}. Start Ray on the machine that is "
                f"wired to the rig with --resources '{{\"{name}\": 1}}'."
            )
        station = ray.remote(Station).options(
            name=name,
            namespace=NAMESPACE,
            lifetime="detached",
            get_if_exists=True,
            num_cpus=0,
            resources={name: 1},
            max_restarts=0,
            max_task_retries=0,
            max_concurrency=_CALLERS,
            runtime_env={"env_vars": gl_variables("osmesa")},  # for a twin's cameras
        )
        yield cast(Station, _Remote(station.remote()))
