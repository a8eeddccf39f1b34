"""Digests of content. They detect change and damage; they are not signatures."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import xxhash


def digest_bytes(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)


def digest_file(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()


def digest_arrays(text: str, arrays: Mapping[str, np.ndarray]) -> str:
    digest = xxhash.xxh3_128(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def digest_set(digests: Iterable[str]) -> str:
    """The same in whatever order the members come."""
    return digest_bytes("".join(sorted(digests)).encode())
