"""The replay buffers of diffusion_policy and UMI: every episode end to end in `data/*`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise

import numpy as np

from rollyard.platform.core.mapping import DataMapping
from rollyard.platform.formats.files.bad_data import RESTORE, BadData, reading
from rollyard.platform.formats.files.tree import Tree
from rollyard.platform.formats.reader import (
    Contents,
    Develop,
    Footage,
    Place,
    RawCamera,
    RawEpisode,
    blocks_of,
    named_cameras,
    picture_size,
    usual_columns,
)
from rollyard.platform.formats.zarr.arrays import METADATA, is_numbers, open_array

ENDS = "meta/episode_ends"

_MOST_EPISODES = 10_000_000
_CHUNK_DEPTH = 5  # of folders, where a chunk's indexes are joined by slashes


class ZarrReader:
    def __init__(self, tree: Tree) -> None:
        self._tree, names = tree, [*_array_names(tree, "data", 2)]
        self._left_out = tuple(name for name in names if not is_numbers(tree, f"data/{name}"))
        shapes = {
            name: open_array(tree, f"data/{name}").shape
            for name in names
            if name not in self._left_out
        }
        self._shapes = {name: shape for name, shape in shapes.items() if shape and all(shape)}

    def contents(self) -> Contents:
        rows = {name: shape[1:] for name, shape in self._shapes.items()}
        cameras = {name: size for name, shape in rows.items() if (size := picture_size(shape))}
        columns = {name: shape for name, shape in rows.items() if name not in cameras}

        stamp = self._tree.stamp([*self._tree.walk("data", _CHUNK_DEPTH)])
        places = [
            Place(f"episode {index}", stop - start, stamp, "train", range(start, stop))
            for index, (start, stop) in enumerate(pairwise([0, *self._ends()]))
        ]
        stated = usual_columns(columns).model_copy(update={"cameras": named_cameras(cameras)})
        return Contents("zarr", places, columns, cameras, stated, self._licence(), self._left_out)

    @contextmanager
    def open(self, place: Place, mapping: DataMapping) -> Iterator[RawEpisode]:
        rows, columns, cameras = place.address, {}, {}
        for name, shape in self._shapes.items():
            label = self._tree.label(f"data/{name}")
            if picture_size(shape[1:]):
                cameras[name] = RawCamera(label, partial(self._pictures, name, rows, mapping))
                continue
            array = open_array(self._tree, f"data/{name}", mapping.absent_chunks_are_empty)
            with reading(label):
                values = np.asarray(array[rows.start : rows.stop])
            columns[name] = values.astype(values.dtype.newbyteorder("="))
        yield RawEpisode(self._tree.label(), columns, cameras)

    def _pictures(self, name: str, rows: range, mapping: DataMapping, develop: Develop) -> Footage:
        label = self._tree.label(f"data/{name}")
        array = open_array(self._tree, f"data/{name}", mapping.absent_chunks_are_empty)
        if array.shape[0] < rows.stop:
            raise BadData(f"{label} ends at row {array.shape[0]}, before {rows.stop}. {RESTORE}")
        with reading(label):
            return Footage(np.concatenate([*blocks_of(array, rows, develop)]))

    def _ends(self) -> list[int]:
        label = self._tree.label(ENDS)
        unfit = BadData(f"{label} must be whole numbers that rise, one for each episode. {RESTORE}")
        if not is_numbers(self._tree, ENDS):
            raise unfit
        array = open_array(self._tree, ENDS)
        if array.ndim != 1 or array.dtype.kind not in "iu" or array.size > _MOST_EPISODES:
            raise unfit
        with reading(label):
            ends = np.asarray(array[:], np.int64)
        if (np.diff(ends, prepend=0) < 0).any():
            raise unfit
        return ends.tolist()

    def _licence(self) -> str | None:
        if not self._tree.has(".zattrs"):
            return None
        with reading(self._tree.label(".zattrs")):
            found = json.loads(self._tree.read(".zattrs")).get("license")
        return found if isinstance(found, str) else None


def _array_names(tree: Tree, folder: str, depth: int) -> Iterator[str]:
    for name in (name for name, stamp in tree.listing(folder).items() if stamp is None):
        path = f"{folder}/{name}"
        if not _is_group(tree, path):
            yield from [name] * (not name.startswith("."))
        elif depth:
            yield from (f"{name}/{each}" for each in _array_names(tree, path, depth - 1))


def _is_group(tree: Tree, path: str) -> bool:
    if not tree.has(file := f"{path}/{METADATA[1]}"):
        return tree.has(f"{path}/.zgroup")
    with reading(tree.label(file)):
        return json.loads(tree.read(file))["node_type"] == "group"
