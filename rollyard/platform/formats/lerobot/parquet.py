"""Parquet files of another's making, as plain arrays."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from cachetools import LRUCache

from rollyard.platform.formats.files.bad_data import BadData, reading
from rollyard.platform.formats.files.tree import Tree

EPISODE = "episode_index"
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
            for group, known in enumerate(_episode_ranges(file)):
                if known and episode not in known:
                    continue
                if (name, group) not in self._groups:
                    self._groups[name, group] = file.read_row_group(group, use_threads=False)
                table = self._groups[name, group]
                pieces.append(table.filter(episode_numbers(table) == episode))
            return pa.concat_tables(pieces)


def episodes_in(tree: Tree, name: str) -> set[int]:
    with tree.open(name) as stream, reading(tree.label(name)):
        file, found = _checked(pq.ParquetFile(stream), tree.label(name)), set[int]()
        for group, known in enumerate(_episode_ranges(file)):
            if known and len(known) == 1:
                found.add(known.start)
            else:
                table = file.read_row_group(group, [EPISODE], use_threads=False)
                found.update(np.unique(episode_numbers(table)).tolist())
        return found


def episode_numbers(table: pa.Table) -> np.ndarray:
    numbers = numbers_of(table[EPISODE]) if len(table) else np.empty(0)
    if numbers is None:
        raise ValueError(f"{EPISODE} holds no numbers")
    return numbers.ravel().astype(int)


def numbers_of(column: pa.ChunkedArray) -> np.ndarray | None:
    """`[T, ...]`, or None if it holds other things than numbers in rows of one shape.

    A null becomes NaN, and so does a whole row that is null or empty.
    """
    values, shape = column.combine_chunks(), list[int]()
    values = values.storage if isinstance(values, pa.ExtensionArray) else values
    present = np.ones(len(values), bool)
    if _is_list(values.type):
        present = pc.list_value_length(values).fill_null(0).to_numpy() > 0
        values = values.filter(present)
    while _is_list(values.type):
        lengths = pc.unique(pc.list_value_length(values)).to_pylist()
        if len(lengths) != 1 or not lengths[0]:
            return None
        values = values.flatten()
        shape += lengths

    kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean)
    if not any(is_kind(values.type) for is_kind in kinds):
        return None
    values = values.cast(pa.float64()) if values.null_count else values
    numbers = values.to_numpy(zero_copy_only=False).reshape(present.sum(), *shape)
    if present.all():
        return numbers
    padded = np.full((len(present), *shape), np.nan, np.result_type(numbers, np.float32))
    padded[present] = numbers
    return padded


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _episode_ranges(file: pq.ParquetFile) -> Iterator[range | None]:
    """The episodes that each row group can hold, where its statistics say."""
    column = [each.path.partition(".")[0] for each in file.schema].index(EPISODE)
    for group in range(file.num_row_groups):
        known = file.metadata.row_group(group).column(column).statistics
        yield range(int(known.min), int(known.max) + 1) if known and known.has_min_max else None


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
