"""The numbers that a mapping's keys name."""

import re
from collections.abc import Container, Mapping, Sequence

import numpy as np

from rollyard.platform.formats.files.bad_data import BadValues

_PART = re.compile(r"(.+)\[\s*(?:(\d+)|(\d*)\s*:\s*(\d*))\s*\]")


def parse_key(key: str, names: Container[str]) -> tuple[str, int, int | None]:
    """The column, and the start and stop of the numbers within a row."""
    if key in names or not (found := _PART.fullmatch(key)):
        return key, 0, None
    name, single, start, stop = found.groups()
    if single:
        return name, int(single), int(single) + 1
    return name, int(start or 0), int(stop) if stop else None


def select(columns: Mapping[str, np.ndarray], key: str, width: int | None = None) -> np.ndarray:
    """`[T, N]`, in the source's own type."""
    name, start, stop = parse_key(key, columns)
    if name not in columns:
        raise BadValues(f"has no column '{name}'. Add it, or take it out of the mapping.")

    rows = columns[name].reshape(len(columns[name]), -1)
    found = rows[:, start:stop]
    if not found.shape[1] or (stop or 0) > rows.shape[1]:
        raise BadValues(
            f"has {rows.shape[1]} numbers in '{name}', so no {key}. Correct the mapping."
        )
    if width and found.shape[1] != width:
        raise BadValues(
            f"has {found.shape[1]} numbers in '{key}', where {width} are needed. In the mapping, "
            f"choose some, as '{name}[0:{width}]'."
        )
    return found


def joined(columns: Mapping[str, np.ndarray], keys: Sequence[str]) -> np.ndarray:
    return np.concatenate([select(columns, key) for key in keys], axis=1)
