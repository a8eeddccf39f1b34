"""One set of columns for episodes from several stores, which must mean the same in all."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from rollyard.platform.core.episode import Episode
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.mapping import DataMapping
from rollyard.platform.formats.exporting.flat import Naming, columns_of, mapping_of, source_names
from rollyard.platform.storage.location import Location

_SHARED = ("robot", "fps", "state", "action", "action_meaning")


@dataclass(frozen=True)
class Layout:
    mapping: DataMapping
    types: dict[str, np.dtype]  # of each column: wide enough for every store's numbers
    names: dict[str, list[str]]  # of the numbers in a column, where a source gave any
    environment: str


def shared_layout(
    samples: Iterable[tuple[Location, Episode]], naming: Naming, without: Collection[str]
) -> Layout:
    """`samples` are one episode of each kind, with its store."""
    layouts = ((root, _layout_of(episode, naming, without)) for root, episode in samples)
    first, shared = next(layouts)
    for root, own in layouts:
        for name in _SHARED:
            if (one := getattr(shared.mapping, name)) != (other := getattr(own.mapping, name)):
                raise unlike(first, root, f"their {name} ({one} and {other})")
        if shared.environment != own.environment:
            raise unlike(
                first, root, f"their env_args ({shared.environment} and {own.environment})"
            )
        if lacking := shared.types.keys() ^ own.types.keys():
            raise unlike(first, root, min(lacking))
        for key in shared.names.keys() & own.names.keys():
            if shared.names[key] != own.names[key]:
                raise unlike(first, root, f"the names of {key}")

        types = {key: np.result_type(each, own.types[key]) for key, each in shared.types.items()}
        mapping = _true_of_both(shared.mapping, own.mapping)
        shared = Layout(mapping, types, shared.names | own.names, own.environment)
    return shared


def unlike(one: Location, other: Location, what: str) -> RollyardError:
    stores = one if one == other else f"{one} and {other}"
    return RollyardError(
        f"The episodes of {stores} differ in {what}, and an export has one layout. Export each "
        "kind by itself; `rollyard select --task` or `--policy` parts a store."
    )


def _layout_of(episode: Episode, naming: Naming, without: Collection[str]) -> Layout:
    columns = columns_of(episode, naming, without)
    types = {key: each.dtype for key, each in columns.items()}
    names = source_names(episode, naming, columns)
    return Layout(mapping_of(episode, naming), types, names, naming.environment(episode))


def _true_of_both(one: DataMapping, other: DataMapping) -> DataMapping:
    changes = {x: None for x in ("domain", "delay", "arm") if getattr(one, x) != getattr(other, x)}
    tolerances = [each.sync_tolerance for each in (one, other) if each.sync_tolerance]
    return one.model_copy(update={**changes, "sync_tolerance": max(tolerances, default=None)})
