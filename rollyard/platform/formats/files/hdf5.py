"""An HDF5 file of another's making. Nothing in it may lead to a second file."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import h5py
import numpy as np

from rollyard.platform.formats.files.bad_data import RESTORE, BadData, reading
from rollyard.platform.formats.files.tree import Tree

SIGNATURE = b"\x89HDF\r\n\x1a\n"

_REMEDY = "Rollyard opens no file but the one that it is given. Copy the data into it."


@contextmanager
def open_hdf5(tree: Tree, name: str) -> Iterator[h5py.File]:
    with tree.open(name) as stream:
        with reading(tree.label(name)):
            file = h5py.File(stream, "r")
        with file:
            yield file


def child(group: h5py.Group, name: str, label: str) -> Any:
    """A group or a data set that lies in this very file, or None."""
    if (link := group.get(name, getlink=True)) is None:
        return None
    # A soft link can lead through an external one.
    if not isinstance(link, h5py.HardLink):
        raise BadData(f"{label} has a link in place of {group.name}/{name}. {_REMEDY}")
    found = group[name]
    if isinstance(found, h5py.Dataset) and (found.is_virtual or found.external):
        raise BadData(f"{label} keeps {found.name} in another file. {_REMEDY}")
    return found


def datasets(group: h5py.Group, label: str, depth: int = 2) -> dict[str, h5py.Dataset]:
    found = {}
    for name in group:
        item = child(group, name, label)
        if isinstance(item, h5py.Dataset):
            found[name] = item
        elif isinstance(item, h5py.Group) and depth:
            found |= {f"{name}/{k}": each for k, each in datasets(item, label, depth - 1).items()}
    return found


def require_written(dataset: h5py.Dataset, label: str) -> None:
    """HDF5 reads what was never written as zeros."""
    whole = dataset.id.get_storage_size() > 0
    if dataset.chunks:
        grid = zip(dataset.shape, dataset.chunks, strict=True)
        whole = dataset.id.get_num_chunks() == math.prod(-(-n // size) for n, size in grid)
    if not whole:
        raise BadData(f"{label} has parts of {dataset.name} that were never written. {RESTORE}")


def text_of(item: h5py.Group, name: str) -> str:
    value = item.attrs.get(name)
    if isinstance(value, bytes | np.bytes_):
        return value.decode(errors="replace")
    return value if isinstance(value, str) else ""
