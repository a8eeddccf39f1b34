"""Offers a policy over the openpi protocol. Requests from all connections share its batches."""

import hmac
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus
from itertools import count
from typing import Any

from websockets import CloseCode, ConnectionClosed, http11
from websockets.sync.server import Server, ServerConnection, serve

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.policies.openpi import native, wire
from rollyard.platform.policies.reply import Ask


class PolicyEndpoint:
    def __init__(
        self, ask: Ask, metadata: Mapping[str, Any], views: Sequence[str], key: str | None
    ) -> None:
        """`views` are those that every observation must hold."""
        self._ask, self._views, self._key = ask, views, key
        self._metadata = wire.pack({"rollyard": native.PROTOCOL, "views": views, **metadata})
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
            connection.send(self._metadata)
            for frame in connection:
                answer = self._answer(frame, connection.id.hex)
                connection.send(answer)
                if isinstance(answer, str):
                    connection.close(CloseCode.INTERNAL_ERROR, "The last message gives the cause.")
                    return

    def _answer(self, frame: bytes | str, rollout: str) -> bytes | str:
        """Text is an error."""
        try:
            if isinstance(frame, str):
                raise ValueError("send msgpack in a binary message, not text")
            request = native.request_from(wire.unpack(frame), rollout)
            if lacking := [name for name in self._views if name not in request.observation.views]:
                raise ValueError(f"the observation has no '{native.IMAGES}{lacking[0]}'")
            (reply,) = self._ask([request])()
        except (ValueError, RollyardError) as error:
            return f"Cannot answer: {error}"

        next(self._answered)
        if not reply.decision:
            return f"{reply.fault or native.START_OVER}: {reply.detail}"
        message = native.decision_map(reply.decision, request.observation.commanded)
        timing = {"infer_ms": 1000 * reply.seconds}
        return wire.pack(
            message | {"delay": reply.delay, "batch": reply.batch, "server_timing": timing}
        )
