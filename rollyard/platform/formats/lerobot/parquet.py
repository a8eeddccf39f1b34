"""Parquet files of another's making, as plain arrays."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from cachetools import LRUCache

from rollyard.platform.formats.files.bad_data import BadData, reading
from rollyard.platform.formats.files.tree import Tree

_EPISODE = "episode_index"
# Hugging Face's arrays are nested lists. Ray, for one, has a type that unpickles its values.
_SAFE_EXTENSIONS = ("datasets.features.", "arrow.")


def read_table(tree: Tree, name: str, wanted: Callable[[str], bool] = bool) -> pa.Table:
    with tree.open(name) as stream, reading(tree.label(name)):
        file = _checked(pq.ParquetFile(stream), tree.label(name))
        return file.read([*filter(wanted, file.schema_arrow.names)], use_threads=False)


class EpisodeRows:
    """Reads one episode from a file of many, and keeps the row group for the next."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self._groups = tree, LRUCache[tuple[str, int], pa.Table](1)

    def read(self, name: str, episode: int) -> pa.Table:
        with self._tree.open(name) as stream, reading(self._tree.label(name)):
            file = _checked(pq.ParquetFile(stream), self._tree.label(name))
            pieces = [file.schema_arrow.empty_table()]
            for group in _groups_with(file, episode):
                if (name, group) not in self._groups:
                    self._groups[name, group] = file.read_row_group(group, use_threads=False)
                table = self._groups[name, group]
                pieces.append(table.filter(pc.equal(table[_EPISODE], episode)))
            return pa.concat_tables(pieces)


def numbers_of(column: pa.ChunkedArray) -> np.ndarray | None:
    """`[T, ...]`, or None if it holds other things than numbers. A null becomes NaN."""
    values, shape = column.combine_chunks(), [len(column)]
    while True:
        if isinstance(values, pa.ExtensionArray):
            values = values.storage
        if not _is_list(values.type):
            break
        lengths = pc.unique(pc.list_value_length(values)).to_pylist()
        if len(lengths) != 1 or not lengths[0]:
            raise ValueError("a column's rows are empty, or differ in length")
        values = values.flatten()
        shape += lengths

    kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean)
    if not any(is_kind(values.type) for is_kind in kinds):
        return None
    values = values.cast(pa.float64()) if values.null_count else values
    return values.to_numpy(zero_copy_only=False).reshape(shape)


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _groups_with(file: pq.ParquetFile, episode: int) -> Iterator[int]:
    column = [each.path for each in file.schema].index(_EPISODE)
    for group in range(file.num_row_groups):
        known = file.metadata.row_group(group).column(column).statistics
        if not (known and known.has_min_max) or known.min <= episode <= known.max:
            yield group


def _checked(file: pq.ParquetFile, label: str) -> pq.ParquetFile:
    for column in file.schema_arrow:
        if name := next(_extensions(column.type), None):
            raise BadData(
                f"{label} holds '{column.name}' as {name}, which could run code when it is read. "
                "Save that column as plain numbers."
            )
    return file


def _extensions(kind: pa.DataType) -> Iterator[str]:
    if isinstance(kind, pa.BaseExtensionType):
        if not kind.extension_name.startswith(_SAFE_EXTENSIONS):
            yield kind.extension_name
        kind = kind.storage_type
    if isinstance(kind, pa.DictionaryType):
        yield from _extensions(kind.value_type)
    for index in range(kind.num_fields):
        yield from _extensions(kind.field(index).type)
