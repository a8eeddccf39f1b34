"""The procedural asset families, one line each in `train.txt`, `dev.txt` and `test.txt`.

A line is `name: part; part; ...`, in millimetres and degrees, with the table at z = 0:

    box SX SY SZ  X Y Z  [ROLL PITCH YAW]      full sizes, then the centre
    ellipsoid RX RY RZ  X Y Z
    ball R  X Y Z
    cylinder R  X0 Y0 Z0  X1 Y1 Z1             the two ends; `capsule` likewise
"""

from functools import cache
from importlib.resources import files

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from rollyard.platform.core.case import Split
from rollyard.platform.scenes.objects.asset import Asset
from rollyard.platform.scenes.objects.asset_import import at_rest, shapes_of

SPLITS: tuple[Split, ...] = ("train", "dev", "test")


@cache
def families_of(split: Split) -> dict[str, str]:
    """Each family's name, with the text of its parts."""
    lines = (files(__name__) / f"{split}.txt").read_text().splitlines()
    return {name: parts for name, _, parts in (line.partition(":") for line in lines)}


def split_of(family: str) -> Split | None:
    return next((split for split in SPLITS if family in families_of(split)), None)


@cache
def build_family(family: str) -> Asset:
    split = split_of(family)
    assert split, family

    spec = mujoco.MjSpec()
    for part in families_of(split)[family].split(";"):
        kind, *numbers = part.split()
        _add_part(spec.worldbody.add_geom(), kind, np.array(numbers, dtype=float))
    model = spec.compile()
    return at_rest(family, shapes_of(model, range(model.ngeom)))


def _add_part(geom: mujoco.MjsGeom, kind: str, numbers: np.ndarray) -> None:
    metres = numbers / 1000
    geom.type = getattr(mujoco.mjtGeom, f"mjGEOM_{'SPHERE' if kind == 'ball' else kind.upper()}")
    if kind in ("cylinder", "capsule"):
        geom.size[0], geom.fromto = metres[0], metres[1:]
    elif kind == "ball":
        geom.size[0], geom.pos = metres[0], metres[1:]
    else:
        geom.size, geom.pos = metres[:3] / (2 if kind == "box" else 1), metres[3:6]
        if len(numbers) > 6:
            turn = Rotation.from_euler("xyz", numbers[6:], degrees=True)
            geom.quat = turn.as_quat(scalar_first=True)
