"""Digests of content. They detect change and damage; they are not signatures."""

from collections.abc import Iterable, Mapping

import numpy as np
import xxhash


def digest_bytes(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)


def digest_arrays(text: str, arrays: Mapping[str, np.ndarray]) -> str:
    digest = xxhash.xxh3_128(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def digest_set(digests: Iterable[str]) -> str:
    """The same in whatever order the members come."""
    return digest_bytes("".join(sorted(digests)).encode())
