"""The page's server. It listens on loopback, under a path that cannot be guessed."""

import json
import secrets
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from mimetypes import guess_type
from threading import Lock
from typing import Any, Protocol
from urllib.parse import parse_qsl, urlsplit

from rollyard.platform.core.errors import RollyardError

_LONGEST_REQUEST = 2**20  # bytes
_ASSETS = {
    each.name: each
    for folder in ("report", "viewer")
    for each in (files(f"rollyard.pipelines.{folder}") / "assets").iterdir()
}
_POLICY = "default-src 'self'; img-src data:; media-src data:; frame-ancestors 'none'"
_OUT_OF_DATE = (
    "This address is out of date, since each start of the server makes a new one. Open the one "
    "that the command printed. Whatever was saved is kept."
)


class Mode(Protocol):
    """What the page is used for. Each method gives an answer as JSON, or None for no such route."""

    @property
    def is_over(self) -> bool: ...

    def get(self, route: list[str], query: Mapping[str, str]) -> dict[str, Any] | None: ...

    def post(self, route: list[str], sent: Any) -> dict[str, Any] | None: ...


class PageServer(ThreadingHTTPServer):
    def __init__(self, mode: Mode, port: int) -> None:
        self.mode, self.writing, self.secret = mode, Lock(), secrets.token_urlsafe(16)
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise RollyardError(
                f"Cannot use port {port}: {error.strerror}. Change --port."
            ) from None
        self.url = f"http://127.0.0.1:{self.server_port}/{self.secret}/"

    def server_close(self) -> None:
        with self.writing:  # a label or a verdict that is being written is written whole
            super().server_close()


class _Handler(BaseHTTPRequestHandler):
    server: PageServer

    def do_GET(self) -> None:
        route = self._route()
        if route and (asset := _ASSETS.get("/".join(route) or "viewer.html")):
            self._send(HTTPStatus.OK, guess_type(asset.name)[0] or "", asset.read_bytes())
        else:
            query = dict(parse_qsl(urlsplit(self.path).query))
            self._send(*self._answer(self.server.mode.get, route, query))

    def do_POST(self) -> None:
        sent = None
        with suppress(ValueError):
            length = int(self.headers.get("Content-Length", 0))
            sent = json.loads(self.rfile.read(min(max(length, 0), _LONGEST_REQUEST)))
        with self.server.writing:
            self._send(*self._answer(self.server.mode.post, self._route(), sent))
        if self.server.mode.is_over:
            self.server.shutdown()

    def log_message(self, format: str, *args: Any) -> None:
        """The terminal shows only the page's address."""

    def _route(self) -> list[str]:
        secret, *rest = urlsplit(self.path).path.removeprefix("/").split("/")
        return rest if secrets.compare_digest(secret.encode(), self.server.secret.encode()) else []

    def _answer(self, method: Any, route: list[str], given: Any) -> tuple[HTTPStatus, str, bytes]:
        try:
            status, body = HTTPStatus.OK, method(route, given) if route else None
        except RollyardError as error:
            status, body = HTTPStatus.BAD_REQUEST, {"error": str(error)}
        if body is None:
            return HTTPStatus.NOT_FOUND, "text/plain", _OUT_OF_DATE.encode()
        return status, "application/json", json.dumps(body).encode()

    def _send(self, status: HTTPStatus, kind: str, content: bytes) -> None:
        with suppress(ConnectionError):  # the tab has moved on
            self.send_response(status)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Content-Security-Policy", _POLICY)
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(content)
