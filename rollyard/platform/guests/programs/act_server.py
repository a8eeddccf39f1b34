"""The process of a class that needs its own Python. `policies/guest.py` starts it."""

from __future__ import annotations

import faulthandler
import importlib
import os
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from act_calls import Caller
from guest_link import decode, encode, end_with


class Server:
    """Each public method is a call that the client can make."""

    def make(self, name: str, folder: str, arguments: dict[str, Any]) -> str:
        module, _, attribute = name.partition(":")
        sys.path.insert(0, folder)
        self._caller = Caller(getattr(importlib.import_module(module), attribute)(**arguments))
        return self._caller.method

    def reset(self, seed: int) -> None:
        self._caller.reset(seed)

    def act(self, observations: list[Any], instructions: list[str]) -> Any:
        return self._caller.act(observations, instructions)


def main(connection: Connection) -> None:
    server = Server()
    while True:
        call, arguments = decode(connection.recv_bytes())
        try:
            answer = encode({"value": getattr(server, call)(*arguments)})
        except Exception as error:  # the user's code may raise anything
            traceback.print_exc()
            place = traceback.extract_tb(error.__traceback__)[-1]
            answer = encode({"error": f"{error!r:.300} at {place.filename}:{place.lineno}"})
        connection.send_bytes(answer)


if __name__ == "__main__":
    pipe, parent = map(int, sys.argv[1:])
    os.set_inheritable(pipe, False)
    faulthandler.enable()
    end_with(parent)
    with suppress(EOFError, ConnectionError):
        main(Connection(pipe))
