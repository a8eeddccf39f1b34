"""What `features.json` says of each feature, which a record holds as a flat list."""

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from rollyard.platform.formats.files.bad_data import RESTORE, BadData

_ROW_LIMIT = 64 << 20  # bytes


@dataclass(frozen=True)
class Feature:
    kind: Literal["numbers", "picture", "text", "other"]
    shape: tuple[int, ...] = ()  # of one step's numbers
    dtype: str = ""
    encoding: str = "none"  # or one blob a step: bytes, zlib

    def rows(self, values: Sequence[Any], key: str, label: str) -> np.ndarray:
        """`[N, *shape]`, in the type that was written."""
        size, dtype = math.prod(self.shape), np.dtype(self.dtype)
        if self.encoding == "none":
            flat = np.fromiter(values, float if dtype.kind == "f" else np.int64).astype(dtype)
        else:
            # Inflating stops just past the row's size, so that a small file cannot fill memory.
            most = size * dtype.itemsize + 1
            if self.encoding == "zlib":
                values = [zlib.decompressobj().decompress(each, most) for each in values]
            flat = np.frombuffer(b"".join(values), dtype.newbyteorder("<")).astype(dtype)
        if len(flat) % size:
            raise BadData(
                f"{label} has {len(flat)} numbers in '{key}', and features.json gives it rows of "
                f"{size}. {RESTORE}"
            )
        return flat.reshape(-1, *self.shape)


def features_of(node: dict[str, Any], path: str = "") -> Iterator[tuple[str, Feature]]:
    """By their keys in a record. Only `steps` may be a sequence."""
    if "featuresDict" in node:
        for name, each in sorted(node["featuresDict"].get("features", {}).items()):
            yield from features_of(each, f"{path}/{name}" if path else name)
    elif "sequence" in node and path == "steps":
        yield from features_of(node["sequence"]["feature"], path)
    else:
        yield path, _leaf(node)


def _leaf(node: dict[str, Any]) -> Feature:
    if "text" in node:
        return Feature("text")
    if "classLabel" in node:
        return Feature("numbers", dtype="int64")

    own = node.get("image") or node.get("tensor") or {}
    shape = tuple(map(int, own.get("shape", {}).get("dimensions", ())))
    dtype = own.get("dtype", "")
    if "image" in node:
        return Feature("picture" if dtype == "uint8" and shape[-1:] in ((3,), (4,)) else "other")
    if dtype == "string":
        return Feature("other" if shape else "text")
    is_number = dtype in np.sctypeDict and np.dtype(dtype).kind in "biuf"
    if not is_number or min(shape, default=1) < 1 or 8 * math.prod(shape) > _ROW_LIMIT:
        return Feature("other")
    return Feature("numbers", shape, dtype, own.get("encoding") or "none")
