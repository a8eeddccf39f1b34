"""The judging page's server. It listens on loopback, under a path that cannot be guessed."""

import json
import secrets
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from threading import Lock
from typing import Any

from rollyard.pipelines.robot.trials_to_judge import TrialsToJudge
from rollyard.platform.core.errors import RollyardError

_LONGEST_REQUEST = 2**20  # bytes


class JudgingServer(ThreadingHTTPServer):
    """It ends by itself once the verdicts are final."""

    def __init__(self, trials: TrialsToJudge, port: int) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise RollyardError(
                f"Cannot use port {port}: {error.strerror}. Change --port."
            ) from None
        self.trials, self.lock, self.secret = trials, Lock(), secrets.token_urlsafe(16)
        self.url = f"http://127.0.0.1:{self.server_port}/{self.secret}/"

    def __exit__(self, *error: object) -> None:
        with self.lock:  # a verdict that is being written is written whole
            self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: JudgingServer

    def do_GET(self) -> None:
        trials = self.server.trials
        match self._route():
            case [""]:
                self._send(
                    HTTPStatus.OK, "text/html", (files(__package__) / "judge.html").read_bytes()
                )
            case ["state"]:
                self._answer(lambda: None)
            case ["video", place] if place.isdecimal():
                self._answer(lambda: trials.video(int(place)))
            case _:
                self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        trials, shown = self.server.trials, self._shown()
        match self._route():
            case ["video", place, outcome] if place.isdecimal():
                self._answer(lambda: trials.rule(int(place), outcome, shown))
            case ["finish"]:
                self._answer(lambda: trials.finish(shown))
                if trials.final:
                    self.server.shutdown()
            case _:
                self.send_error(HTTPStatus.NOT_FOUND)

    def log_message(self, format: str, *args: Any) -> None:
        """The terminal shows only the page's address."""

    def _route(self) -> list[str]:
        secret, *rest = self.path.removeprefix("/").split("/")
        return rest if secrets.compare_digest(secret.encode(), self.server.secret.encode()) else []

    def _shown(self) -> object:
        """The verdict or verdicts that the page showed when the judge acted."""
        try:
            length = int(self.headers.get("Content-Length", 0))
            return json.loads(self.rfile.read(min(max(length, 0), _LONGEST_REQUEST)))["shown"]
        except (ValueError, KeyError, TypeError):
            return None

    def _answer(self, action: Callable[[], dict[str, Any] | None]) -> None:
        """With what the action gives, and the state that it left."""
        with self.server.lock:
            try:
                status, body = HTTPStatus.OK, action() or {}
            except RollyardError as error:
                status, body = HTTPStatus.BAD_REQUEST, {"error": str(error)}
            body["state"] = self.server.trials.state()
        self._send(status, "application/json", json.dumps(body).encode())

    def _send(self, status: HTTPStatus, kind: str, content: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(content)
