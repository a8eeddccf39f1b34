"""A policy behind an openpi server. The protocol has no time-out or batching; this adds them."""

import secrets
import time
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any

from websockets import CloseCode, ConnectionClosed, InvalidStatus, InvalidURI, WebSocketException
from websockets.sync.client import ClientConnection, connect

from rollyard.platform.core.episode import FAULTS, Outcome
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.policy import Request
from rollyard.platform.policies.address import Address
from rollyard.platform.policies.fingerprint import Fingerprint
from rollyard.platform.policies.openpi import native, wire
from rollyard.platform.policies.openpi.mapping import ForeignMapping
from rollyard.platform.policies.outage import Outage, through_outages
from rollyard.platform.policies.reply import FIRST_REPLY_PATIENCE, Reply, reply_of

_LARGEST_REPLY = 16 << 20
_CONNECTING_TIME = 10.0  # s
# `rollyard serve` times its policy itself, so a request that waits behind a hang is not blamed.
_NATIVE_PATIENCE = 3600.0  # s
_NATIVE_RETRIES = 6
_BRIEF = 0.5  # s: a first reply that takes longer would cost a world that does not wait its trial
_NO_DIGEST = "its server gives no digest or version of the model"


@dataclass
class _Line:
    connection: ClientConnection
    metadata: dict[str, Any]
    fingerprint: Fingerprint


class RemotePolicy:
    """Calls at the same time have a connection each. Calls one after another share one."""

    def __init__(
        self,
        address: Address,
        mapping: ForeignMapping | None,
        key: str | None,
        timeout: float,
        world_waits: bool = True,
    ) -> None:
        self._address, self._mapping, self._key = address, mapping, key
        self._timeout, self._slow = timeout, timeout if world_waits else min(timeout, _BRIEF)
        self._retries = mapping.config.retries if mapping else _NATIVE_RETRIES
        self._remembers = not mapping or bool(mapping.config.reset)
        self._client = secrets.token_hex(8)
        self._mapping_lock = Lock()
        self._is_warm = self._was_cut_off = False
        self._cuts: Counter[str] = Counter()  # by rollout

        line = through_outages(self._connect, min(self._retries, 2), Counter())
        line.connection.close()
        self.metadata, self.fingerprint = line.metadata, line.fingerprint
        self._idle: deque[_Line] = deque()

    def respond(self, requests: Sequence[Request]) -> list[Reply]:
        return [self._respond(each) for each in requests]

    def close(self) -> None:
        with suppress(IndexError):  # other threads take lines too
            while True:
                self._idle.pop().connection.close()

    def _respond(self, request: Request) -> Reply:
        if self._mapping:
            frame = wire.pack(self._mapping.request_map(request))
        else:
            frame = wire.pack(native.request_map(request) | {"client": self._client})
        usage: Counter[str] = Counter()
        reply = through_outages(lambda: self._exchange(frame, request), self._retries, usage)
        return replace(reply, usage=usage, detail=self._address.scrub(reply.detail))

    def _exchange(self, frame: bytes, request: Request) -> Reply:
        line, is_first = self._take_line(), not self._is_warm
        patience = self._timeout * (FIRST_REPLY_PATIENCE if is_first else 1)
        began, answer = time.perf_counter(), None
        try:
            line.connection.send(frame)
            answer = line.connection.recv(patience if self._mapping else _NATIVE_PATIENCE)
        except TimeoutError:
            pass
        except ConnectionClosed as error:
            return self._cut_off(error, request, len(frame))
        seconds = time.perf_counter() - began

        # After an error the server closes; after a time-out its late reply would be misread.
        if isinstance(answer, bytes):
            self._is_warm = True
            reply = self._read(answer, request, line, is_first)
            if (
                is_first
                and reply.decision
                and seconds > self._slow
                and (self._mapping or reply.seconds > self._slow)
            ):
                reply = Reply(detail="the server's first reply was slow")
        else:
            line.connection.close()
            if answer is None and is_first:
                raise RollyardError(
                    f"{self._address} gave no first reply in {patience:g} s. If it compiles its "
                    "model, let it finish or raise --policy-timeout, and run this again."
                )
            reply = self._hung() if answer is None else self._error_reply(answer)

        fingerprint = line.fingerprint
        if isinstance(answer, bytes):
            self._idle.append(line)
        if self._was_cut_off and fingerprint.unknown:
            doubt = f"its connection was lost, and {fingerprint.unknown}"
            fingerprint = fingerprint.model_copy(update={"doubt": doubt})
        return replace(reply, seconds=seconds, fingerprint=fingerprint)

    def _take_line(self) -> _Line:
        try:
            return self._idle.pop()
        except IndexError:
            return self._connect()

    def _cut_off(self, error: ConnectionClosed, request: Request, size: int) -> Reply:
        """The server may have been started again, with another model and no memory."""
        if error.rcvd and error.rcvd.code == CloseCode.MESSAGE_TOO_BIG:
            raise RollyardError(
                f"{self._address} refuses messages of {size:,} bytes. Raise its limit "
                "(--max-message-mb), or lower --image-size."
            ) from None
        self.close()  # the other lines are as dead, and each would use up a retry
        outage = self._outage(error)
        if not (self._remembers and request.history):
            raise outage from None
        self._cuts[request.rollout] += 1
        if self._cuts[request.rollout] > self._retries:
            raise RollyardError(str(outage)) from None
        return Reply(detail="the connection to the server was lost")

    def _read(self, answer: bytes, request: Request, line: _Line, is_first: bool) -> Reply:
        try:
            message = wire.unpack(answer)
            if self._mapping:
                # A server that changes its model as it runs may say so in a reply.
                said = {key: message.get(key, value) for key, value in line.metadata.items()}
                line.fingerprint = self._fingerprint_of(said)
                with self._mapping_lock:
                    return reply_of(self._mapping.decision_from(message, request), 0)
            if native.FINGERPRINT in message:
                line.fingerprint = Fingerprint.model_validate(message[native.FINGERPRINT])
            seconds = message["server_timing"]["infer_ms"] / 1000
            if seconds > self._timeout and not is_first:
                return self._hung()
            reply = reply_of(native.decision_from(message), seconds, message["batch"])
            return replace(reply, delay=message["delay"])
        except KeyError as error:
            return Reply(fault=Outcome.MALFORMED, detail=f"the reply has no {error}")
        except (TypeError, ValueError) as error:
            return Reply(fault=Outcome.MALFORMED, detail=str(error))

    def _error_reply(self, text: str) -> Reply:
        """A foreign server sends a traceback, whose end says most."""
        kind, _, detail = text.partition(": ")
        if kind == native.CANNOT_ANSWER:
            raise RollyardError(f"{self._address} cannot answer: {self._address.scrub(detail)}")
        if kind == native.START_OVER:
            return Reply(detail=detail)
        if kind in FAULTS:
            return Reply(fault=Outcome(kind), detail=detail)
        return Reply(fault=Outcome.CRASHED, detail=self._address.scrub(text).strip()[-500:])

    def _connect(self) -> _Line:
        address = self._address
        try:
            connection = connect(
                address.whole,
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
            said = address.scrub(str(error))
            raise RollyardError(f"{address} is no openpi server: {said}.") from None
        except (OSError, WebSocketException) as error:
            if isinstance(error, InvalidStatus) and error.response.status_code in (401, 403):
                raise RollyardError(
                    f"{address} refused the key. Put the right one in ROLLYARD_API_KEY, or in "
                    "the mapping's `key_variable`."
                ) from None
            raise self._outage(error) from None

        try:
            return _Line(connection, metadata, self._fingerprint_of(metadata))
        except RollyardError:
            connection.close()
            raise

    def _fingerprint_of(self, metadata: Mapping[str, Any]) -> Fingerprint:
        if self._mapping:
            named = self._mapping.config.version
            if named and named not in metadata:
                raise RollyardError(
                    f"The metadata of {self._address} has no '{named}', only {[*metadata]}. "
                    "Correct `version` in the mapping."
                )
            # A `version` may be the software's. A change counts, but no change proves nothing.
            keys = [named] if named else ["digest", "version"]
            version = " ".join(str(metadata[key]) for key in keys if key in metadata)
            return Fingerprint(
                version=version, unknown="" if metadata.get(keys[0]) is not None else _NO_DIGEST
            )

        if metadata.get("rollyard") != native.PROTOCOL:
            raise RollyardError(
                f"{self._address} is not `rollyard serve`, so its keys and action space must be "
                f"given: --policy '{self._address}#mapping.yaml', with a file such as\n{_EXAMPLE}"
            )
        plain = {"version": metadata.get("policy", ""), "unknown": _NO_DIGEST}
        return Fingerprint.model_validate(metadata.get(native.FINGERPRINT, plain))

    def _hung(self) -> Reply:
        return Reply(fault=Outcome.HUNG, detail=f"no reply in {self._timeout:g} s")

    def _outage(self, error: Exception) -> Outage:
        self._was_cut_off |= self._is_warm
        self._is_warm = False
        return Outage(
            f"Cannot reach {self._address} ({self._address.scrub(str(error))}). Start the server, "
            "and run the same command again; finished cases are kept."
        )


_EXAMPLE = """\
  images: {observation/image: front, observation/wrist_image: wrist}
  state: {observation/state: [position, rotation_vector, fingers]}
  actions: {space: delta, rotation: rotation_vector, open: -1, closed: 1}"""
