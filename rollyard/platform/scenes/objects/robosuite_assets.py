"""robosuite's objects and table textures."""

from functools import cache

import numpy as np
from PIL import Image

from rollyard.platform.core.case import Split
from rollyard.platform.robots.panda import robosuite_assets
from rollyard.platform.scenes.objects.asset import Asset
from rollyard.platform.scenes.objects.object_folder import read_object

OBJECTS: dict[Split, tuple[str, ...]] = {
    "train": ("bread", "can", "lemon", "milk"),
    "dev": ("bottle", "square_nut"),
    "test": ("cereal", "round_nut"),
}

_TABLES = ("ceramic", "light-wood", "steel-brushed", "gray-felt")


@cache
def build_object(name: str) -> Asset:
    return read_object(name, robosuite_assets() / "objects" / f"{name.replace('_', '-')}.xml")


@cache
def table_textures() -> list[np.ndarray]:
    files = (robosuite_assets() / "textures" / f"{name}.png" for name in _TABLES)
    return [np.asarray(Image.open(file).convert("RGB").resize((128, 128))) for file in files]
