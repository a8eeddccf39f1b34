"""An OpenAI-compatible endpoint on loopback."""

import json
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace


@contextmanager
def chat_server(answer, headers=()):
    """`answer(body)` gives an HTTP status, or a message's text, or a whole message."""
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            calls.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
            said = answer(body)
            message = {"role": "assistant"} | (
                said if isinstance(said, dict) else {"content": said}
            )
            reply = {
                "model": "m-2026",
                "choices": [{"message": message}],
                "usage": {"total_tokens": 100},
            }
            with suppress(ConnectionError):
                self.send_response(said if isinstance(said, int) else 200)
                for name, value in dict(headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(
                    json.dumps({"error": "no"} if isinstance(said, int) else reply).encode()
                )

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", calls
        finally:
            server.shutdown()
