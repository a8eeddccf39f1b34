"""MJCF files, through MuJoCo's own compiler."""

import os
import re
from pathlib import Path

import mujoco
import numpy as np

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.scenes.objects.asset import Shape
from rollyard.platform.scenes.objects.asset_import import shapes_of
from rollyard.platform.scenes.objects.files.references import one_line


def mjcf_parts(file: Path) -> list[Path]:
    """The meshes that it uses, and the files that it includes."""
    try:
        spec = _parse(file)
    except RollyardError:
        return []  # reported when the object is read
    names = [Path(spec.meshdir, mesh.file) for mesh in spec.meshes if mesh.file]
    names += re.findall(r"""<include\s+file=["']([^"']+)""", file.read_text("utf-8-sig", "replace"))
    return [Path(os.path.normpath(file.parent / name)) for name in names]


def _parse(file: Path) -> mujoco.MjSpec:
    try:
        text = file.read_text("utf-8-sig", "replace")
        # From a file, MuJoCo finds what it includes, but takes no other suffix than .xml.
        by_name = "<include" in text
        spec = mujoco.MjSpec.from_file(str(file)) if by_name else mujoco.MjSpec.from_string(text)
    except (ValueError, OSError) as error:
        raise RollyardError(f"it is not valid MJCF ({one_line(error)}). Correct it.") from None
    spec.modelfiledir = f"{file.parent}/"
    return spec


def read_mjcf(file: Path) -> tuple[tuple[Shape, ...], float]:
    """Its shapes, and its mass or 0."""
    spec = _parse(file)
    for kind, folder, assets in (
        ("mesh", spec.meshdir, spec.meshes),
        ("texture", spec.texturedir, spec.textures),
    ):
        for asset in assets:
            if asset.file and not (path := file.parent / folder / asset.file).is_file():
                raise RollyardError(
                    f"its {kind} {asset.file} is missing. Put it at {path}, or correct the path."
                )

    try:
        model = spec.compile()
    except ValueError as error:
        raise RollyardError(f"MuJoCo cannot compile it ({one_line(error)}). Correct it.") from None

    geoms = np.flatnonzero(model.geom_type > mujoco.mjtGeom.mjGEOM_HFIELD.value)
    if not len(geoms):
        raise RollyardError("it has no solid geom. Add one, or move the file out of the folder.")
    if len(set(model.body_rootid[model.geom_bodyid[geoms]])) > 1 or model.njnt > 1:
        raise RollyardError("it has several bodies or joints. Give one rigid object in each file.")

    # Without an <inertial>, MuJoCo would count the visual copy of the shape as mass too.
    stated = any(body.explicitinertial for body in spec.bodies) or any(
        not np.isnan(geom.mass) for geom in spec.geoms
    )
    return shapes_of(model, geoms), float(model.body_mass.sum()) * stated
