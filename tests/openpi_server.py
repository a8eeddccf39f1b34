"""A foreign openpi server on loopback."""

from contextlib import contextmanager, suppress
from threading import Thread

from websockets import ConnectionClosed
from websockets.sync.server import serve

from rollyard.platform.policies.openpi import wire


@contextmanager
def foreign(infer, metadata=None, on_connection=lambda connection: None):
    """It drops the connection when `infer` gives None. `metadata` may be changed as it runs."""

    def converse(connection):
        on_connection(connection)
        with suppress(ConnectionClosed):
            connection.send(wire.pack(metadata or {}))
            for frame in connection:
                try:
                    if (answer := infer(wire.unpack(frame))) is None:
                        return
                    connection.send(wire.pack(answer))
                except ArithmeticError as error:
                    connection.send(f"Traceback (most recent call last):\n{error!r}")
                    connection.close(1011)

    with serve(converse, "127.0.0.1", 0, compression=None) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
