"""msgpack with NumPy arrays, as openpi frames them."""

from typing import Any

import msgpack
import numpy as np

_REFUSED_KINDS = "VOc"  # void, object and complex


def pack(message: Any) -> bytes:
    return msgpack.packb(message, default=_encode)


def unpack(frame: bytes) -> dict[str, Any]:
    """Raises ValueError for anything but a map."""
    try:
        message = msgpack.unpackb(frame, object_hook=_decode)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"the message is not openpi's msgpack ({error!r})") from None
    if not isinstance(message, dict):
        raise ValueError(f"the message must be a map, not {type(message).__name__}")
    return message


def _encode(value: Any) -> dict[bytes, Any]:
    dtype = _allowed(value.dtype).str
    if isinstance(value, np.ndarray):
        data, shape = value.tobytes(), value.shape
        return {b"__ndarray__": True, b"data": data, b"dtype": dtype, b"shape": shape}
    return {b"__npgeneric__": True, b"data": value.item(), b"dtype": dtype}


def _decode(value: dict) -> Any:
    if b"__ndarray__" in value:
        return np.frombuffer(value[b"data"], _allowed(value[b"dtype"])).reshape(value[b"shape"])
    if b"__npgeneric__" in value:
        return _allowed(value[b"dtype"]).type(value[b"data"])
    return value


def _allowed(name: Any) -> np.dtype:
    if (dtype := np.dtype(name)).kind in _REFUSED_KINDS:
        raise ValueError(f"arrays of {dtype} are refused")
    return dtype
