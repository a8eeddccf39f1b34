"""A guest's link to Rollyard.

Messages are JSON followed by the bytes of its arrays, since a pickle from one NumPy may not load
in another.
"""

from __future__ import annotations

import json
import os
import signal
import threading
import time
from typing import Any

import numpy as np


def encode(message: Any) -> bytes:
    blocks: list[bytes] = []

    def plain(value: Any) -> Any:
        array = np.asarray(value)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"{value!r:.80} is not an array of numbers")
        blocks.append(array.tobytes())
        return {"__array__": [array.dtype.str, array.shape]}

    head = json.dumps(message, default=plain).encode()
    return b"".join([len(head).to_bytes(8, "little"), head, *blocks])


def decode(data: bytes) -> Any:
    end_of_head = offset = 8 + int.from_bytes(data[:8], "little")

    def restore(value: dict[str, Any]) -> Any:
        nonlocal offset
        if "__array__" not in value:
            return value
        dtype, shape = value["__array__"]
        array = np.ndarray(shape, dtype, data, offset).copy()
        offset += array.nbytes
        return array

    return json.loads(data[8:end_of_head], object_hook=restore)


def end_with(parent: int) -> None:
    """Kills this process's group once `parent` has gone."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
