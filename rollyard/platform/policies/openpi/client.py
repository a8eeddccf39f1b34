"""A policy behind an openpi server. The protocol has no time-out or batching; this adds them."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from threading import Lock, local
from typing import Any

from websockets import CloseCode, ConnectionClosed, InvalidStatus, InvalidURI, WebSocketException
from websockets.sync.client import ClientConnection, connect

from rollyard.platform.core.episode import FAULTS, Outcome
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.policy import Request
from rollyard.platform.policies.openpi import native, wire
from rollyard.platform.policies.openpi.mapping import ForeignMapping
from rollyard.platform.policies.outage import Outage, through_outages
from rollyard.platform.policies.reply import Reply, reply_of

_LARGEST_REPLY = 16 << 20
_CONNECTING_TIME = 10.0  # s
# `rollyard serve` times its policy itself, so a request that waits behind a hang is not blamed.
_NATIVE_PATIENCE = 3600.0  # s


class RemotePolicy:
    """Each thread that calls it has a connection of its own."""

    def __init__(
        self,
        url: str,
        mapping: ForeignMapping | None,
        key: str | None,
        timeout: float,
        retries: int,
    ) -> None:
        self._url, self._mapping, self._key = url, mapping, key
        self._timeout, self._retries = timeout, retries
        self._own, self._mapping_lock = local(), Lock()
        through_outages(self._connect, min(retries, 2), Counter()).close()

    def respond(self, requests: Sequence[Request]) -> list[Reply]:
        return [self._respond(each) for each in requests]

    def _respond(self, request: Request) -> Reply:
        frame = wire.pack((self._mapping or native).request_map(request))
        usage: Counter[str] = Counter()
        answer, seconds = through_outages(lambda: self._exchange(frame), self._retries, usage)

        if answer is None:
            reply = self._hung()
        elif isinstance(answer, str):
            reply = _error_reply(answer)
        else:
            reply = self._read(answer, request)
        return replace(reply, seconds=seconds, usage=usage)

    def _exchange(self, frame: bytes) -> tuple[bytes | str | None, float]:
        connection = vars(self._own).pop("connection", None) or self._connect()
        began, answer = time.perf_counter(), None
        try:
            connection.send(frame)
            answer = connection.recv(self._timeout if self._mapping else _NATIVE_PATIENCE)
        except TimeoutError:
            pass
        except ConnectionClosed as error:
            if error.rcvd and error.rcvd.code == CloseCode.MESSAGE_TOO_BIG:
                raise RollyardError(
                    f"{self._url} refuses messages of {len(frame):,} bytes. Raise its limit "
                    "(--max-message-mb), or lower --image-size."
                ) from None
            raise self._outage(error) from None
        seconds = time.perf_counter() - began

        # After an error the server closes; after a time-out its late reply would be misread.
        if isinstance(answer, bytes):
            self._own.connection = connection
        else:
            connection.close()
        return answer, seconds

    def _read(self, answer: bytes, request: Request) -> Reply:
        try:
            message = wire.unpack(answer)
            if self._mapping:
                with self._mapping_lock:
                    return reply_of(self._mapping.decision_from(message, request), 0)
            if message["server_timing"]["infer_ms"] > 1000 * self._timeout:
                return self._hung()
            reply = reply_of(native.decision_from(message), 0, message["batch"])
            return replace(reply, delay=message["delay"])
        except KeyError as error:
            return Reply(fault=Outcome.MALFORMED, detail=f"the reply has no {error}")
        except (TypeError, ValueError) as error:
            return Reply(fault=Outcome.MALFORMED, detail=str(error))

    def _connect(self) -> ClientConnection:
        try:
            connection = connect(
                self._url,
                additional_headers={"Authorization": f"Api-Key {self._key}"} if self._key else None,
                compression=None,
                proxy=None,
                legacy=True,  # it outlives any `with` block
                open_timeout=_CONNECTING_TIME,
                close_timeout=1,
                ping_interval=None,  # openpi's server cannot answer one while it infers
                max_size=_LARGEST_REPLY,
            )
            metadata: dict[str, Any] = wire.unpack(connection.recv(_CONNECTING_TIME, decode=False))
        except (InvalidURI, ValueError) as error:
            raise RollyardError(f"{self._url} is no openpi server: {error}.") from None
        except (OSError, WebSocketException) as error:
            if isinstance(error, InvalidStatus) and error.response.status_code in (401, 403):
                raise RollyardError(
                    f"{self._url} refused the key. Put the right one in ROLLYARD_API_KEY, or in "
                    "the mapping's `key_variable`."
                ) from None
            raise self._outage(error) from None

        if not self._mapping and metadata.get("rollyard") != native.PROTOCOL:
            connection.close()
            raise RollyardError(
                f"{self._url} is not `rollyard serve`, so its keys and action space must be given: "
                f"--policy '{self._url}#mapping.yaml', with a file such as\n{_EXAMPLE}"
            )
        return connection

    def _hung(self) -> Reply:
        return Reply(fault=Outcome.HUNG, detail=f"no reply in {self._timeout:g} s")

    def _outage(self, error: Exception) -> Outage:
        return Outage(
            f"Cannot reach {self._url} ({error}). Start the server, and run the same command "
            "again; finished cases are kept."
        )


_EXAMPLE = """\
  images: {observation/image: front, observation/wrist_image: wrist}
  state: {observation/state: [position, rotation_vector, gripper]}
  actions: {space: delta, rotation: rotation_vector, open: -1, closed: 1}"""


def _error_reply(text: str) -> Reply:
    """A foreign server sends a traceback, whose end says most."""
    kind, _, detail = text.partition(": ")
    if kind == native.START_OVER:
        return Reply(detail=detail)
    if kind in FAULTS:
        return Reply(fault=Outcome(kind), detail=detail)
    return Reply(fault=Outcome.CRASHED, detail=text.strip()[-500:])
