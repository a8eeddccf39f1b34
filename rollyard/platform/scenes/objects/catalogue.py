"""Where a scene's objects come from: a store's own copies, the engine, or the families."""

from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Self

import numpy as np

from rollyard.platform.core.case import Split
from rollyard.platform.core.scene import Engine, Scene, SceneObject
from rollyard.platform.scenes.objects.assemblies import asset_of
from rollyard.platform.scenes.objects.asset import Asset
from rollyard.platform.scenes.objects.families import build_family, families_of
from rollyard.platform.scenes.objects.grasp import fits
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.store import Store


class Catalogue:
    def __init__(self, users: Iterable[Asset] = ()) -> None:
        """If there are any of a user's objects, scenes use only those."""
        self._users = {asset.name: asset for asset in sorted(users, key=lambda each: each.name)}

    @classmethod
    def of_store(cls, root: Location) -> Self:
        return cls.of_files(Store(root).object_files())

    @classmethod
    def of_files(cls, files: Mapping[str, bytes]) -> Self:
        return cls(Asset.from_npz(PurePath(name).stem, each) for name, each in files.items())

    @property
    def is_users(self) -> bool:
        return bool(self._users)

    def names(self, engine: Engine, split: Split) -> list[str]:
        if self._users:
            return list(self._users)
        if engine == "robosuite":
            from rollyard.platform.scenes.objects.robosuite_assets import OBJECTS

            return list(OBJECTS[split])
        return list(families_of(split))

    def assets(self, scene: Scene) -> tuple[Asset, ...]:
        return tuple(self.shape_of(scene.engine, each) for each in scene.objects)

    def shape_of(self, engine: Engine, placed: SceneObject) -> Asset:
        return asset_of(placed.assembly) if placed.assembly else self.asset(engine, placed.asset)

    def radii(self, scene: Scene) -> np.ndarray:
        scales = [each.scale for each in scene.objects]
        return np.array([asset.radius for asset in self.assets(scene)]) * scales

    def graspable(self, scene: Scene) -> list[int]:
        """The scene's loose objects that fit its gripper."""
        pairs = enumerate(zip(self.assets(scene), scene.objects, strict=True))
        gripper = scene.rig.gripper
        return [i for i, (asset, x) in pairs if x.is_loose and fits(asset, gripper, x.scale)]

    def asset(self, engine: Engine, name: str) -> Asset:
        if name in self._users:  # a merged store has scenes of built-in objects too
            return self._users[name]
        if engine == "robosuite":
            from rollyard.platform.scenes.objects.robosuite_assets import build_object

            return build_object(name)
        return build_family(name)
