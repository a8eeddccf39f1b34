"""A user's folder of objects, checked and turned into assets."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial import QhullError

from rollyard.platform.core import progress
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.scenes.objects.asset import Asset, volume_of
from rollyard.platform.scenes.objects.asset_import import at_rest
from rollyard.platform.scenes.objects.files.finding import FORMATS, find_objects, format_of
from rollyard.platform.scenes.objects.files.mesh import read_mesh, upright
from rollyard.platform.scenes.objects.files.mjcf import read_mjcf
from rollyard.platform.scenes.objects.files.urdf import read_urdf

_SMALLEST, _LARGEST = 0.004, 1.0  # m; outside these the file's unit cannot be the metre
_THINNEST, _DENSEST = 5.0, 25_000.0  # kg/m³; outside these a mass is a placeholder
# A bad file of these formats is an error. The others often come along with a download, as point
# clouds, robots and models of any scale, so a bad one is named and left out.
_MEANT = ("mjcf", "obj", "stl")


def read_folder(folder: Path, warn: Callable[[str], None] = progress.warn) -> list[Asset]:
    """One asset for each object, in order of name. Every bad file is named in one error."""
    if not folder.is_dir():
        raise RollyardError(f"{folder} is not a folder. Give a folder of {FORMATS} files.")
    root, notes = Path(os.path.abspath(folder)), list[str]()  # noqa: PTH100 (a link keeps its name)

    def note(file: Path, text: str) -> None:
        notes.append(f"{file.relative_to(root)}: {text}")

    assets, problems = dict[str, Asset](), []
    for name, file in sorted(find_objects(root, note), key=lambda x: format_of(x[1]) not in _MEANT):
        try:
            if name in assets:
                raise RollyardError(f"another object is also named '{name}'. Rename one of them.")
            assets[name] = read_object(name, file, root, partial(note, file))
        except RollyardError as error:
            if format_of(file) in _MEANT:
                problems.append(f"{file}: {error}")
            else:
                note(file, f"{error} It is left out.")

    if not assets and not problems:
        problems = [f"{folder} holds no objects that can be used. Add {FORMATS} files.", *notes]
    if problems:
        raise RollyardError("\n".join(problems))
    for text in dict.fromkeys(notes):
        warn(text)
    return [assets[name] for name in sorted(assets)]


def read_object(
    name: str, file: Path, root: Path | None = None, warn: Callable[[str], None] = progress.warn
) -> Asset:
    """The files that it names may lie anywhere in `root`."""
    kind, root = format_of(file), root or file.parent
    if kind == "mjcf":
        shapes, mass = read_mjcf(file)
    elif kind in ("urdf", "sdf"):
        shapes, mass = read_urdf(file, root, warn)
    else:
        shapes, mass = (upright(read_mesh(file, root, warn), file, warn),), 0

    extent = np.ptp(np.concatenate([shape.outline() for shape in shapes]), axis=0)
    measures = f"it measures {' × '.join(f'{side:.3g}' for side in extent)} m"
    if extent.max() > _LARGEST:
        raise RollyardError(
            f"{measures}, so it is probably in millimetres. Rollyard reads metres: scale it by "
            '0.001, in a mesh editor or with <mesh scale="0.001 0.001 0.001"/> in an MJCF file.'
        )
    if extent.max() < _SMALLEST:
        raise RollyardError(f"{measures}, too small to see. Check that its unit is the metre.")

    try:
        if kind != "mjcf" and mass and not _THINNEST < mass / volume_of(shapes) < _DENSEST:
            warn(f"nothing of its size weighs {mass:g} kg, so it gets a usual density.")
            mass = 0
        return at_rest(name, shapes, mass)
    except (QhullError, ValueError, ZeroDivisionError):
        raise RollyardError("it is flat, with no volume. Export it as a solid.") from None
