"""Where a scene's objects come from: a store's own copies, the engine, or the families."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

from rollyard.platform.contracts.case import Engine, Split
from rollyard.platform.sim.asset import Asset
from rollyard.platform.sim.families import build_family, families_of
from rollyard.platform.store.store import Store


class Catalogue:
    def __init__(self, users: Iterable[Asset] = ()) -> None:
        """If there are any of a user's objects, scenes use only those."""
        self._users = {asset.name: asset for asset in sorted(users, key=lambda each: each.name)}

    @classmethod
    def of_store(cls, root: Path) -> Self:
        return cls(Asset.load(file) for file in Store(root).object_files().values())

    @property
    def is_users(self) -> bool:
        return bool(self._users)

    def names(self, engine: Engine, split: Split) -> list[str]:
        if self._users:
            return list(self._users)
        if engine == "robosuite":
            from rollyard.platform.sim.robosuite_assets import OBJECTS

            return list(OBJECTS[split])
        return list(families_of(split))

    def asset(self, engine: Engine, name: str) -> Asset:
        if self._users:
            return self._users[name]
        if engine == "robosuite":
            from rollyard.platform.sim.robosuite_assets import build_object

            return build_object(name)
        return build_family(name)
