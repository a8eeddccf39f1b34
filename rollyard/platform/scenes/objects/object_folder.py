"""A user's folder of MJCF, OBJ and STL objects, checked and turned into assets."""

import os
import re
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial import QhullError

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.scenes.objects.asset import Asset, Shape
from rollyard.platform.scenes.objects.asset_import import at_rest, shapes_of

_MODELS, _MESHES = (".xml", ".mjcf"), (".obj", ".stl")
_PIECE = re.compile(r"[_-](coacd|vhacd|collision)([_-]?\d+)?$", re.IGNORECASE)  # of another mesh
_SMALLEST, _LARGEST = 0.004, 1.0  # m; outside these the file's unit cannot be the metre


def read_folder(folder: Path) -> list[Asset]:
    """One asset for each object, in order of name. Every bad file is named in one error."""
    if not folder.is_dir():
        raise RollyardError(f"{folder} is not a folder. Give a folder of MJCF, OBJ or STL files.")

    assets, problems = {}, []
    for label, file in _find_objects(folder.resolve()):
        name = re.sub(r"^\d+_(?=\D)", "", re.sub(r"[\W_]+", "_", label.lower()).strip("_"))
        try:
            if name in assets:
                raise RollyardError(f"another object is also named '{name}'. Rename one of them.")
            assets[name] = read_object(name or "object", file)
        except RollyardError as error:
            problems.append(f"{file}: {error}")

    if problems:
        raise RollyardError("\n".join(problems))
    if not assets:
        raise RollyardError(f"{folder} holds no objects. Add .xml (MJCF), .obj or .stl files.")
    return [assets[name] for name in sorted(assets)]


def read_object(name: str, file: Path) -> Asset:
    shapes, mass = _read_mjcf(file) if file.suffix.lower() in _MODELS else (_read_mesh(file), None)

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
        return at_rest(name, shapes, mass)
    except (QhullError, ValueError):
        raise RollyardError("it is flat, with no volume. Export it as a solid.") from None


def _find_objects(folder: Path) -> list[tuple[str, Path]]:
    """(name, file) pairs. Meshes that an MJCF file uses, and their neighbours, are its parts."""
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file() and not any(p.startswith(".") for p in file.relative_to(folder).parts)
    ]
    models = [file for file in files if file.suffix.lower() in _MODELS]
    parts = {part for model in models for part in _parts_of(model)}
    claimed = {file.parent for file in (*models, *parts)} - {folder}
    parts |= {file for file in files if _PIECE.search(file.stem)}

    found = [file for file in models if file not in parts]
    found += [
        file
        for file in files
        if file.suffix.lower() in _MESHES and file not in parts and claimed.isdisjoint(file.parents)
    ]

    # Scans often come as NAME/textured.obj or NAME/model.xml: there the folder has the name.
    tops = [file.relative_to(folder).parts[0] for file in found]
    return [
        (top if file.parent != folder and tops.count(top) == 1 else file.stem, file)
        for top, file in zip(tops, found, strict=True)
    ]


def _parts_of(model: Path) -> list[Path]:
    try:
        spec = _parse(model)
    except RollyardError:
        return []  # reported when the object is read
    meshes = [model.parent / spec.meshdir / mesh.file for mesh in spec.meshes if mesh.file]
    return [Path(os.path.normpath(mesh)) for mesh in meshes]


def _parse(file: Path) -> mujoco.MjSpec:
    try:
        spec = mujoco.MjSpec.from_string(file.read_text(encoding="utf-8-sig"))
    except (ValueError, OSError) as error:
        raise RollyardError(f"it is not valid MJCF ({_one_line(error)}). Correct it.") from None
    spec.modelfiledir = f"{file.parent}/"
    return spec


def _read_mjcf(file: Path) -> tuple[tuple[Shape, ...], float]:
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
        raise RollyardError(f"MuJoCo cannot compile it ({_one_line(error)}). Correct it.") from None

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


def _read_mesh(file: Path) -> tuple[Shape, ...]:
    import trimesh

    try:
        mesh = trimesh.load_mesh(file, file_type=file.suffix[1:].lower())
    except Exception as error:  # trimesh's parsers raise many types
        raise RollyardError(f"it cannot be read ({_one_line(error)}). Export it again.") from None
    if len(mesh.faces) == 0:
        raise RollyardError(
            "it holds no triangles. If it is a Git LFS pointer, run `git lfs pull`."
        )

    shape = Shape(
        kind=int(mujoco.mjtGeom.mjGEOM_MESH),
        size=np.zeros(3),
        position=np.zeros(3),
        quaternion=np.array([1.0, 0, 0, 0]),
        rgba=np.array([0.35, 0.45, 0.6, 1]),
        collides=True,
        visible=True,
        vertices=np.asarray(mesh.vertices),
        faces=np.asarray(mesh.faces),
    )
    visual = mesh.visual
    if not isinstance(visual, trimesh.visual.TextureVisuals):
        return (shape,)

    image = getattr(visual.material, "image", None)
    if visual.uv is None or not image or max(image.size) <= 2:  # 2 px is trimesh's placeholder
        return (replace(shape, rgba=np.asarray(visual.material.main_color) / 255),)
    # MuJoCo counts texture rows from the top.
    uv, texture = visual.uv * (1, -1) + (0, 1), np.asarray(image.convert("RGB"))
    return (replace(shape, rgba=np.ones(4), uv=uv, uv_faces=shape.faces, texture=texture),)


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
