"""Zarr arrays of another's making: no codec that runs code, and no missing chunk read as zeros."""

import json
import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numcodecs
import numpy as np
import zarr
from numcodecs.abc import Codec
from zarr.buffer.cpu import Buffer
from zarr.storage import MemoryStore

from rollyard.platform.formats.files.bad_data import BadData, MissingFile, reading
from rollyard.platform.formats.files.tree import Tree

METADATA = (".zarray", "zarr.json")

_CHUNK_LIMIT = 4 << 30  # bytes
# diffusion_policy and UMI compress frames with these.
_PICTURE_CODECS = {f"imagecodecs_{name}" for name in ("jpegxl", "jpeg2k", "jpeg", "png", "webp")}
_CODECS = _PICTURE_CODECS | {
    *("blosc", "zstd", "zlib", "gzip", "lz4", "bz2", "lzma", "shuffle", "delta", "crc32c"),
    *("bytes", "transpose", "sharding_indexed"),
}


def is_numbers(tree: Tree, path: str) -> bool:
    """By its metadata alone. An array of objects is never opened."""
    metadata = _metadata(tree, path)[1]
    try:
        return np.dtype(metadata.get("dtype") or metadata["data_type"]).kind in "biuf"
    except (TypeError, KeyError, ValueError):
        return False


def open_array(tree: Tree, path: str, absent_is_empty: bool = False) -> zarr.Array:
    file, metadata = _metadata(tree, path)
    with reading(label := tree.label(file)):
        if unsafe := sorted({*_codecs(metadata)} - _CODECS):
            raise BadData(
                f"{label} asks for the codec '{unsafe[0]}', which Rollyard does not run. Save the "
                "array with Blosc or Zstandard."
            )
        _register_picture_codecs()
        store = MemoryStore(_Chunks(tree, absent_is_empty), read_only=True)
        version: Any = 2 if file.endswith(".zarray") else 3
        array = zarr.open_array(store, path=path, mode="r", zarr_format=version)
        if math.prod(array.chunks) * array.dtype.itemsize > _CHUNK_LIMIT:
            raise BadData(f"{label} has chunks of over 4 GiB. Save it with smaller ones.")
    return array


def _metadata(tree: Tree, path: str) -> tuple[str, dict[str, Any]]:
    for file in (f"{path}/{name}" for name in METADATA):
        try:
            with reading(tree.label(file)):
                return file, dict(json.loads(tree.read(file)))
        except MissingFile:
            continue
    raise MissingFile(f"{tree.label(path)}/.zarray is missing. Restore it from a copy.")


def _codecs(metadata: dict[str, Any]) -> Iterator[str]:
    """Those of Zarr v2 and of v3, with any that a sharding codec holds."""
    listed = ("filters", "codecs", "index_codecs", "storage_transformers")
    for codec in (metadata.get("compressor"), *(x for k in listed for x in metadata.get(k) or ())):
        if codec is not None:
            yield from (str(codec[key]) for key in ("id", "name") if key in codec)
            yield from _codecs(codec.get("configuration") or {})


class _Chunks(dict[str, Any]):
    """To Zarr, a KeyError means a chunk that holds only the fill value."""

    def __init__(self, tree: Tree, absent_is_empty: bool) -> None:
        self._tree, self._absent_is_empty = tree, absent_is_empty

    def __missing__(self, key: str) -> Buffer:
        try:
            return Buffer.from_bytes(self._tree.read(key, _CHUNK_LIMIT))
        except MissingFile as error:
            if self._absent_is_empty or key.endswith("/.zattrs"):
                raise KeyError(key) from None
            raise BadData(
                f"{error} If its writer left out chunks of zeros, say so in a file for "
                "--mapping:\n  absent_chunks_are_empty: true"
            ) from None


class _Pictures(Codec):
    """Decoding needs none of the settings, whose names differ from one release to the next."""

    def __init__(self, **settings: Any) -> None:
        pass

    def decode(self, buf: Any, out: Any = None) -> np.ndarray:
        import imagecodecs

        decoder = getattr(imagecodecs, f"{str(self.codec_id).partition('_')[2]}_decode")
        return np.ascontiguousarray(decoder(bytes(buf)))

    def encode(self, buf: Any) -> bytes:
        raise TypeError("a source is only read")


@cache
def _register_picture_codecs() -> None:
    for name in _PICTURE_CODECS - numcodecs.registry.codec_registry.keys():
        numcodecs.register_codec(type(name, (_Pictures,), {"codec_id": name}))
