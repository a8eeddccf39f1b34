"""Several stores as one list of episodes. It keeps a few numbers of each, and no objects."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any, Self

import numpy as np

from rollyard.platform.core.episode import Episode
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.storage.episodes import Described, EpisodeStore
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.store import LICENCE_FILE, Store

_ROW = np.dtype([("store", "u4"), ("index", "u4"), ("frames", "i8"), ("id", "u8"), ("sum", "u8")])


def hashed(*labels: object) -> int:
    """To 64 bits."""
    return int(stable_id(*labels), 16)


@dataclass(frozen=True)
class Merged:
    roots: tuple[Location, ...]
    digests: tuple[str, ...]  # of the stores
    rows: np.ndarray  # one for each episode, in the stores' own order

    @classmethod
    def of(cls, roots: Sequence[Location]) -> Self:
        """An episode that several stores hold is taken from the first."""
        digests, tables = [], []
        for number, root in enumerate(roots):
            store = Store(root, "episodes", "run")
            store.require_finished()
            digests.append(store.digest)
            listed = enumerate(store.entries)
            own = ((number, i, x.frames, hashed(x.id), hashed(x.digest)) for i, x in listed)
            tables.append(np.fromiter(own, _ROW))

        rows = np.concatenate(tables)
        if not len(rows):
            raise RollyardError(f"{roots[0]} holds no episodes. Give a store that does.")
        _, firsts, kinds = np.unique(rows["id"], return_index=True, return_inverse=True)
        earliest = rows[firsts[kinds]]
        repeated = earliest["store"] != rows["store"]
        if len(clashes := np.flatnonzero(repeated & (earliest["sum"] != rows["sum"]))):
            one, other = earliest[clashes[0]], rows[clashes[0]]
            name = Store(roots[one["store"]]).entries[one["index"]].id
            raise RollyardError(
                f"{roots[one['store']]} and {roots[other['store']]} hold different versions of the "
                f"episode {name}, such as in another split or at another size. Give one of them."
            )
        return cls(tuple(roots), tuple(digests), rows[~repeated])

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def digest(self) -> str:
        """Of the stores, in their order."""
        first, *others = dict.fromkeys(self.digests)
        return stable_id(first, others) if others else first

    @property
    def used(self) -> list[Location]:
        """The stores that give any episode."""
        return [self.roots[each] for each in np.unique(self.rows["store"])]

    @property
    def licence_text(self) -> bytes:
        texts = (Store(root).licence_files().get(LICENCE_FILE) for root in self.used)
        return b"\n\n".join(dict.fromkeys(filter(None, texts)))

    def root_of(self, number: int) -> Location:
        return self.roots[self.rows["store"][number]]

    def taken(self, numbers: np.ndarray) -> Self:
        """`numbers` must rise."""
        return type(self)(self.roots, self.digests, self.rows[numbers])

    def described(self) -> Iterator[Described]:
        for number in np.unique(self.rows["store"]):
            store = EpisodeStore(self.roots[number])
            wanted = self.rows["index"][self.rows["store"] == number]
            yield from compress(store.described(), np.isin(np.arange(len(store)), wanted))

    def load(self, number: int, images: bool = True) -> Episode:
        row = self.rows[number]
        return self._opened(self.roots[row["store"]]).load(int(row["index"]), images)

    @cached_property
    def _opened(self) -> Callable[[Location], EpisodeStore]:
        """A worker reads a store's index once, and holds the frames of only one store."""
        return lru_cache(maxsize=1)(EpisodeStore)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.roots, self.digests, self.rows)
