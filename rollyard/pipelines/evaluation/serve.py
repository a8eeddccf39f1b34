"""`rollyard serve`"""

import ipaddress
import os
import signal
from contextlib import suppress
from threading import Thread

from pydantic import (
    BaseModel,
    Field,
    PositiveFloat,
)

from rollyard.actors.policy_server import Serving, start_policy
from rollyard.actors.policy_spec import PolicySpec
from rollyard.pipelines.evaluation.own_cameras import Pictures
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.progress import console, warn
from rollyard.platform.core.scene import Engine
from rollyard.platform.core.waiting import wait_for_interrupt
from rollyard.platform.policies.address import PolicyName
from rollyard.platform.policies.config import ServingConfig
from rollyard.platform.policies.fingerprint import Fingerprint
from rollyard.platform.policies.openpi.mapping_config import KEY_VARIABLE
from rollyard.platform.policies.openpi.server import PolicyEndpoint
from rollyard.platform.rollout.rules import Rules


class ServeConfig(ServingConfig):
    """Offer a policy over the openpi WebSocket protocol, until interrupted."""

    policy: PolicyName
    """Named as for evaluate."""
    port: int = Field(8000, ge=0, le=65535)
    """0 takes a free one."""
    host: str = Field("127.0.0.1", min_length=1)
    key: str | None = Field(default_factory=lambda: os.environ.get(KEY_VARIABLE), repr=False)
    """What clients must send. By default ROLLYARD_API_KEY, which other users cannot see."""
    max_message_mb: PositiveFloat = 16
    engine: Engine = "mujoco"
    """Whose gripper the plans are for."""


class ServeResult(BaseModel):
    url: str
    requests: int


def serve(config: ServeConfig) -> ServeResult:
    """Returns after Ctrl-C or SIGTERM, so it needs the main thread."""
    spec = PolicySpec.parse(config.policy)
    if spec.privileged:
        raise RollyardError(
            f"{spec.name} reads object poses from its simulator, and an observation has none. "
            "Serve sys1:DIR, module:Class or llm:CONFIG."
        )

    if spec.one_at_a_time:
        raise RollyardError(
            f"{spec.name} remembers one rollout at a time, and a server's clients send many at "
            "once. Name it after `evaluate --policy` itself, or serve a class with `decide`."
        )

    metadata = {
        "policy": spec.identity,
        "views": spec.card.data.views
        if spec.card
        else spec.lerobot.views
        if spec.lerobot
        else [*(spec.mapping.images.values() if spec.mapping else ())],
        "image_size": Pictures.of(spec).size,
        "any_robot": not (spec.mapping or spec.llm or spec.handicap.bias or spec.handicap.noise),
    }
    batcher = start_policy(spec, Serving.of(config, config.engine, Rules()))
    loaded = getattr(batcher.responder, "fingerprint", Fingerprint())
    endpoint = PolicyEndpoint(batcher.ask, spec.handicap, metadata, loaded, config.key)
    with endpoint.listen(config.host, config.port, int(config.max_message_mb * 2**20)) as server:
        host, port = server.socket.getsockname()[:2]
        url = f"ws://[{host}]:{port}" if ":" in host else f"ws://{host}:{port}"
        if not (config.key or ipaddress.ip_address(host).is_loopback):
            warn("Anyone who can reach this machine can use the policy. Set ROLLYARD_API_KEY.")

        Thread(target=server.serve_forever, daemon=True).start()
        earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            console.print(f"Serving {spec.name} on {url}")
            wait_for_interrupt()
        signal.signal(signal.SIGTERM, earlier)
    return ServeResult(url=url, requests=endpoint.total())
