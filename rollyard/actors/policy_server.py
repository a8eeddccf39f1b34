"""One actor for each policy, which batches the requests of every rollout worker."""

import io
import os
import pickle
import secrets
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, redirect_stderr
from dataclasses import dataclass, replace
from threading import Lock
from typing import TYPE_CHECKING, Any, Self

import ray

from rollyard.actors.policy_spec import PolicySpec
from rollyard.actors.resources import OFF_THE_ROBOT, require
from rollyard.actors.session import job_address, ray_session
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.policy import Request
from rollyard.platform.core.scene import Engine
from rollyard.platform.policies.batcher import Batcher, WholeRollouts
from rollyard.platform.policies.config import ServingConfig
from rollyard.platform.policies.fingerprint import Fingerprint
from rollyard.platform.policies.guest import GuestError
from rollyard.platform.policies.isolated import Isolated
from rollyard.platform.policies.reply import Ask, Pending, Responder, Trusted
from rollyard.platform.robots.arm import arm_of
from rollyard.platform.rollout.rules import Rules

if TYPE_CHECKING:
    from rollyard.models.sys1.policy import Sys1Policy
    from rollyard.platform.policies.openpi.client import RemotePolicy

_GPU_SHARE = 0.001  # only so that Ray shows it a GPU; rollout workers leave this much
_RESTARTS = 5
_CALLERS = 256
_ROWS = 4  # in a pass of Sys1 on a CPU; more are no cheaper for each request
_NATIVE_CONNECTIONS = 16


@dataclass(frozen=True)
class Serving:
    engine: Engine
    device: str
    timeout: float
    largest: int  # requests in a batch
    rules: Rules

    @classmethod
    def of(cls, config: ServingConfig, engine: Engine, rules: Rules) -> Self:
        return cls(engine, config.device, config.policy_timeout, config.batch_limit, rules)


def start_policy(spec: PolicySpec, serving: Serving) -> Batcher:
    """Any policy that is not privileged. The handicap is not applied."""
    responder, largest, threads = _load(spec, serving)
    if serving.rules.track == "deployment":
        return Batcher(responder, 1)  # each request is timed alone, as on a robot of its own
    return Batcher(responder, min(largest, serving.largest), threads)


def load_sys1(spec: PolicySpec, serving: Serving, device: str) -> "Sys1Policy":
    import torch

    from rollyard.models.sys1.policy import Sys1Policy

    # Rounding would follow the number of threads in a pass, so passes run side by side.
    torch.set_num_threads(1)
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans afresh for each shape
    exact = device == "cpu" and serving.rules.track == "capability"
    gripper = arm_of(serving.engine).usual_gripper
    identity = spec.identity
    policy = Sys1Policy(spec.folder, gripper, device, _ROWS if exact else None)
    if replace(spec).identity != identity:
        raise RollyardError(
            f"{spec.folder} has changed since this command began. Give a checkpoint that nothing "
            "is writing to."
        )
    return policy


def open_outside(spec: PolicySpec, serving: Serving) -> "Isolated | RemotePolicy":
    """A user's class, or a server."""
    if not spec.address:
        return Isolated(spec.policy_class(serving.device), serving.timeout)

    from rollyard.platform.policies.openpi.client import RemotePolicy
    from rollyard.platform.policies.openpi.mapping import ForeignMapping

    mapping = ForeignMapping(spec.mapping, arm_of(serving.engine)) if spec.mapping else None
    waits = serving.rules.track == "capability"
    return RemotePolicy(spec.address, mapping, spec.key, serving.timeout, waits)


def server_metadata(spec: PolicySpec) -> dict[str, Any]:
    """Of `rollyard serve`."""
    from rollyard.platform.policies.openpi.client import RemotePolicy

    assert spec.address
    return RemotePolicy(spec.address, None, spec.key, timeout=0).metadata


def fingerprint_of(
    spec: PolicySpec,
    serving: Serving,
    address: str | None,
    request: Request | None,
    files: list[str],
) -> Fingerprint:
    """Of a class or a server, started for this alone and put any `request`. On a cluster that is
    done where it would run. `files` are looked at too, since a class may load them later."""
    if not (address or job_address()):
        return _fingerprint(spec, serving, request, files)
    with ray_session(address):
        task = ray.remote(_fingerprint).options(**_placement(serving))
        return ray.get(task.remote(spec, serving, request, files))


def _fingerprint(
    spec: PolicySpec, serving: Serving, request: Request | None, files: list[str]
) -> Fingerprint:
    with closing(open_outside(spec, serving)) as policy:
        with redirect_stderr(io.StringIO()):  # a stored request may be none that it can read
            replies = policy.respond([request]) if request else []
        found = (replies and replies[0].fingerprint) or policy.fingerprint
        return policy.with_files(found, files) if isinstance(policy, Isolated) else found


def load_beside(spec: PolicySpec, serving: Serving, here: bool) -> Responder:
    """For one worker. With `here`, a class is in this process, where a debugger can reach it."""
    if not (here and spec.kind == "class"):
        return _load(spec, serving)[0]
    made_of = spec.policy_class(serving.device)
    try:
        return made_of.instance()
    except (ImportError, GuestError) as error:
        raise made_of.refusal(str(error)) from error


def _load(spec: PolicySpec, serving: Serving) -> tuple[Responder, int, int]:
    """With the largest batch that it gains from, and how many it can work on at once."""
    arm = arm_of(serving.engine)
    if card := spec.card:
        # A pretrained backbone's caches serve one thread.
        parallel = serving.device == "cpu" and card.models.sys1.is_compact
        threads = max((os.cpu_count() or 1) // 2 * parallel, 1)
        return Trusted(load_sys1(spec, serving, serving.device)), serving.largest, threads

    if spec.llm:
        from rollyard.platform.policies.llm.policy import LlmPolicy

        sys0 = serving.rules.sys0
        return LlmPolicy(spec.llm, spec.key, serving.timeout, sys0, arm), 1, spec.llm.concurrency

    if spec.kind == "openpi":
        connections = spec.mapping.connections if spec.mapping else _NATIVE_CONNECTIONS
        return open_outside(spec, serving), 1, connections
    return open_outside(spec, serving), serving.largest, 1


class _PolicyServer:
    def __init__(self, spec: PolicySpec, serving: Serving) -> None:
        self._spec, self._serving = spec, serving
        self._rollouts = WholeRollouts("the policy's actor was restarted")
        self._batcher: Batcher | None = None
        self._lock = Lock()

    def respond(self, requests: bytes) -> bytes:
        # Started here, because an error in a constructor reaches the driver only as a dead actor.
        with self._lock:
            batcher = self._batcher = self._batcher or start_policy(self._spec, self._serving)
        replies = self._rollouts.pass_on(pickle.loads(requests), lambda some: batcher.ask(some)())
        return pickle.dumps(replies)


def ask_actor(name: str) -> Ask:
    """As bytes, since Ray would make a buffer of its own for each of the many small arrays."""
    server: Any = ray.get_actor(name)

    def ask(requests: Sequence[Request]) -> Pending:
        answer = server.respond.remote(pickle.dumps([*requests]))
        return lambda: pickle.loads(ray.get(answer))

    return ask


@contextmanager
def policy_servers(specs: Sequence[PolicySpec], serving: Serving) -> Iterator[dict[str, str]]:
    """Each policy's actor by name, since a worker that is made with handles may not restart.

    They load in the background. A Sys1 has one actor for all of its handicaps.
    """
    if serving.device == "cuda":
        require("GPU", 1, "Use --device cpu, or a machine with a GPU.")
    actors: dict[str, Any] = {}
    servers, run = {}, secrets.token_hex(8)
    try:
        for spec in (each for each in specs if not each.privileged):
            name = servers[spec.name] = f"{run} {spec.folder if spec.kind == 'sys1' else spec.name}"
            if name not in actors:
                actors[name] = _launch(name, spec, serving)
        yield servers
    finally:
        for actor in actors.values():
            ray.kill(actor)


def _placement(serving: Serving) -> dict[str, Any]:
    gpus = _GPU_SHARE if serving.device == "cuda" else 0
    return {"num_cpus": 0, "num_gpus": gpus, "label_selector": OFF_THE_ROBOT}


def _launch(name: str, spec: PolicySpec, serving: Serving) -> Any:
    # Ray keeps a class for a restart, but loses a constructor's arguments if they pass 100 KB.
    class PolicyServer(_PolicyServer):
        def __init__(self) -> None:
            super().__init__(spec, serving)

    server = ray.remote(PolicyServer).options(
        name=name,
        **_placement(serving),
        max_concurrency=_CALLERS,
        max_restarts=_RESTARTS,
        max_task_retries=-1,  # its restarts alone bound them, as for a part's writer
    )
    actor: Any = server.remote()
    actor.respond.remote(pickle.dumps([]))
    return actor
