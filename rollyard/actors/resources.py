"""What the cluster has, and what each worker asks of it."""

import math
from typing import Any

import ray
from ray._private.state import state

from rollyard.platform.core.errors import RollyardError

# An actor that asks for no CPU could otherwise land on the machine that is wired to a robot.
OFF_THE_ROBOT = {"rollyard-role": "!robot"}

_WORKERS_TO_A_CORE = 16


def available(resource: str) -> int:
    return int(ray.cluster_resources().get(resource, 0))


def capacity(resource: str) -> int:
    """With the nodes that an autoscaler may add."""
    most = state.get_max_resources_from_cluster_config() or {}
    return max(available(resource), int(most.get(resource, 0)))


def require(resource: str, count: int, remedy: str) -> None:
    """Ray would wait for ever for what the cluster does not have."""
    if capacity(resource) < count:
        raise RollyardError(
            f"This needs {count} {resource}, and Ray has {capacity(resource)}. {remedy}"
        )


def require_cpu() -> None:
    require("CPU", 1, "Add a worker node, or start Ray with --num-cpus above 0.")


def require_room(workers: int) -> None:
    """Each worker is a process of some hundred megabytes, however little of a core it asks for."""
    if workers > (most := _WORKERS_TO_A_CORE * capacity("CPU")):
        raise RollyardError(
            f"{workers:,} workers are too many for {capacity('CPU')} cores. Lower --workers to "
            f"{most} or less."
        )


def share_of(resource: str, workers: int, usable: float = 1) -> float:
    """At most one each. More workers share them, where whole ones would never be scheduled."""
    total = capacity(resource)
    return math.floor(1000 * usable / math.ceil(workers / total)) / 1000 if total else 0


def cores_each(workers: int, gpu: float, most: int) -> float:
    """The most that lets all the workers be placed at once, each with `gpu` of a GPU."""
    nodes = [each["Resources"] for each in live_nodes()]
    for cores in range(most, 0, -1):
        room = (
            min(node.get("CPU", 0) * (gpu or 1) // cores, node.get("GPU", 0) // gpu if gpu else 1e9)
            for node in nodes
        )
        if sum(room) >= workers:
            return cores
    return share_of("CPU", workers, gpu or 1)


def live_nodes() -> list[dict[str, Any]]:
    return [each for each in ray.nodes() if each["Alive"]]


def on_node(node_id: str) -> dict[str, Any]:
    """Options for a task or an actor, which then needs no free core."""
    return {"num_cpus": 0, "label_selector": {"ray.io/node-id": node_id}}


def working_nodes() -> list[dict[str, Any]]:
    """Those where a job's work can land."""
    return [each for each in live_nodes() if each["Labels"].get("rollyard-role") != "robot"]
