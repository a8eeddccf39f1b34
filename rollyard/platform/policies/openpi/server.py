"""Offers a policy over the openpi protocol. Requests from all connections share its batches."""

import hmac
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus
from itertools import count
from typing import Any

from websockets import CloseCode, ConnectionClosed, http11
from websockets.sync.server import Server, ServerConnection, serve

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.policy import Request
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.policies.fingerprint import Fingerprint
from rollyard.platform.policies.handicap import Handicap
from rollyard.platform.policies.openpi import native, wire
from rollyard.platform.policies.reply import Ask, Pending, Reply


class PolicyEndpoint:
    def __init__(
        self,
        ask: Ask,
        handicap: Handicap,
        metadata: Mapping[str, Any],
        loaded: Fingerprint,
        key: str | None,
    ) -> None:
        """`metadata` has the `policy` as it was named, and the `views` that it needs."""
        self._ask, self._handicap, self._key = ask, handicap, key
        self._metadata, self._loaded = metadata, loaded
        self._answered = count()

    def listen(self, host: str, port: int, largest_message: int) -> Server:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family)
        except OSError as error:
            raise RollyardError(
                f"Cannot listen on {host}:{port}: {error.strerror}. Change --port or --host."
            ) from None
        return serve(
            self._converse,
            sock=listener,
            compression=None,
            max_size=largest_message,
            ping_interval=None,
            origins=[None],  # a web page could otherwise reach a server on loopback
            process_request=self._admit,
        )

    def total(self) -> int:
        """How many requests were answered. Ask once, at the end."""
        return next(self._answered)

    def _admit(
        self, connection: ServerConnection, request: http11.Request
    ) -> http11.Response | None:
        if request.path == "/healthz":
            return connection.respond(HTTPStatus.OK, "OK\n")
        given = "".join(request.headers.get_all("Authorization")).encode(errors="surrogateescape")
        if self._key and not hmac.compare_digest(given, f"Api-Key {self._key}".encode()):
            return connection.respond(HTTPStatus.UNAUTHORIZED, "Send Authorization: Api-Key KEY\n")
        return None

    def _converse(self, connection: ServerConnection) -> None:
        with suppress(ConnectionClosed):
            told = self._loaded
            connection.send(
                wire.pack({"rollyard": native.PROTOCOL, **self._metadata, **self._identity(told)})
            )
            for frame in connection:
                answer = self._answer(frame, connection.id.hex)
                if isinstance(answer, str):
                    connection.send(answer)
                    connection.close(CloseCode.INTERNAL_ERROR, "The last message gives the cause.")
                    return
                if told != self._loaded:
                    told = self._loaded
                    answer |= self._identity(told)
                connection.send(wire.pack(answer))

    def _identity(self, loaded: Fingerprint) -> dict[str, Any]:
        version = stable_id(self._metadata["policy"], loaded.version)
        return {
            "digest": None if loaded.unknown else stable_id(version, loaded.digests),
            native.FINGERPRINT: dict(loaded) | {"version": version},
        }

    def _answer(self, frame: bytes | str, rollout: str) -> dict[str, Any] | str:
        """Text is an error."""
        try:
            if isinstance(frame, str):
                raise ValueError("send msgpack in a binary message, not text")
            message = wire.unpack(frame)
            request = native.request_from(message, rollout)
            if lacking := [
                x for x in self._metadata["views"] if x not in request.observation.views
            ]:
                raise ValueError(f"the observation has no '{native.IMAGES}{lacking[0]}'")
            reply = self._reply(request, message.get("client"))
        except Exception as error:  # whatever it is, the client should hear of it
            return f"{native.CANNOT_ANSWER}: {error}"

        next(self._answered)
        if not reply.decision:
            return f"{reply.fault or native.START_OVER}: {reply.detail}"
        message = native.decision_map(reply.decision, request.observation.commanded)
        timing = {"infer_ms": 1000 * reply.seconds}
        return message | {"delay": reply.delay, "batch": reply.batch, "server_timing": timing}

    def _reply(self, request: Request, client: object) -> Reply:
        """Two evaluations give one case the same key. A handicap should; a memory must not."""

        def ask(requests: Sequence[Request]) -> Pending:
            return self._ask(
                [replace(x, rollout=stable_id(str(client), x.rollout)) for x in requests]
            )

        (reply,) = self._handicap.wrap(ask, False)([request])()
        self._loaded = reply.fingerprint or self._loaded
        return reply
