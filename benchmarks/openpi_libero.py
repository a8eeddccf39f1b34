"""Does a server get the same observations from `#libero` as from openpi's own LIBERO loop?

    python benchmarks/openpi_libero.py out/openpi --openpi .tools/openpi

The benchmark's plain loop runs seeded actions. The real `openpi-client` then fits its pictures as
that example does, at every fifth step. A server with the same actions hears from `evaluate`.
"""

import argparse
import json
import subprocess
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np
from presets import plain_loop
from websockets.sync.server import serve

import rollyard
from rollyard.platform.policies.openpi import wire

_ENV, _STEPS, _REPLAN, _CHUNK = "libero:spatial-2", 25, 5, 10
_FIT = (
    "import sys, numpy as np; from openpi_client import image_tools as tools; "
    "np.save(sys.argv[2], tools.convert_to_uint8("
    "tools.resize_with_pad(np.load(sys.argv[1])['pixels'], 224, 224)))"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--openpi", type=Path, required=True, help="a venv with openpi-client")
    given = parser.parse_args()
    given.out.mkdir(parents=True)
    plain_loop(_ENV, 0, str(_STEPS), file := given.out / "loop.npz")
    fitted = given.out / "fitted.npy"
    subprocess.run([given.openpi / "bin/python", "-I", "-c", _FIT, file, fitted], check=True)
    loop, pictures, heard = dict(np.load(file)), np.load(fitted), list[dict[str, Any]]()

    def converse(connection: Any) -> None:
        connection.send(wire.pack({}))
        for frame in connection:
            rows = loop["actions"][_REPLAN * len(heard) :][:_CHUNK]
            heard.append(wire.unpack(frame))
            connection.send(wire.pack({"actions": rows if len(rows) else np.full((1, 7), np.nan)}))

    with serve(converse, "127.0.0.1", 0, compression=None) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        policy = f"ws://127.0.0.1:{server.socket.getsockname()[1]}#libero"
        settings = {"trials": 1, "workers": 0, "out": given.out / "run"}
        rollyard.evaluate(rollyard.EvaluateConfig(env=_ENV, policy=policy, **settings))

    same = []
    for message, step in zip(heard, range(0, _STEPS + 1, _REPLAN), strict=True):
        wanted = {
            "observation/image": pictures[step, 0],
            "observation/wrist_image": pictures[step, 1],
            "observation/state": loop["states"][step],
            "prompt": loop["words"],
        }
        are_equal = (np.array_equal(message[key], each) for key, each in wanted.items())
        same.append(message.keys() == wanted.keys() and all(are_equal))
    print(json.dumps({"requests": len(same), "equal": sum(same)}))


if __name__ == "__main__":
    main()
