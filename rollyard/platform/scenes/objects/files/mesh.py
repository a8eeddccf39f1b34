"""Mesh files, through trimesh, with their colours and the right way up."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import mujoco
import numpy as np
from PIL import Image

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.scenes.objects.asset import Shape
from rollyard.platform.scenes.objects.files.references import find_file, one_line

PLAIN = np.array([0.35, 0.45, 0.6, 1])
_TILE = 128  # px
_PALETTE = 16  # colours along each side of the texture that stands in for vertex colours


def read_mesh(file: Path, root: Path, warn: Callable[[str], None]) -> Shape:
    """In the file's own frame."""
    import trimesh

    kind, resolver = file.suffix[1:].lower(), _Resolver(file, root)
    try:
        scene = trimesh.load_scene(file, file_type=kind, resolver=resolver)  # type: ignore[arg-type]
        meshes = [x for x in scene.dump() if isinstance(x, trimesh.Trimesh) and len(x.faces)]
    except Exception as error:  # trimesh's parsers raise many types
        cause = f"{resolver.missing[0]} is missing" if resolver.missing else one_line(error)
        raise RollyardError(f"it cannot be read ({cause}). Export it again.") from None
    if not meshes:
        raise RollyardError(
            "it holds no triangles. Make a mesh of a point cloud. If it is a Git LFS pointer, run "
            "`git lfs pull`."
        )
    for name in dict.fromkeys(resolver.missing):
        warn(f"its {name} is missing, so it lacks its own colours. Put that file beside it.")

    unit = re.search(r'<unit\s[^>]*meter="([\d.eE+-]+)"', _head(file)) if kind == "dae" else None
    return _joined([_shape(each, float(unit[1]) if unit else 1) for each in meshes])


def upright(shape: Shape, file: Path, warn: Callable[[str], None]) -> Shape:
    """With z up. An object that stands on y = 0 or z = 0 shows which axis its author had up."""
    assert shape.vertices is not None
    extent = np.ptp(shape.vertices, axis=0)
    _, on_y, on_z = np.abs(shape.vertices.min(axis=0)) <= 0.02 * extent
    kind, head = file.suffix.lower(), _head(file)
    stated = kind in (".glb", ".gltf") or (kind == ".dae" and "<up_axis>Y_UP" in head)
    by_blender = kind == ".obj" and head.startswith("# Blender")

    if on_z and not (on_y and stated):
        return shape
    if not (stated or on_y or by_blender):
        if kind != ".dae" and extent[1] > 1.5 * extent[2]:
            warn("it is read with z up, so its long y axis lies flat. To stand it, export it z up.")
        return shape
    if not stated:
        sign = "its base is on y = 0" if on_y else "Blender exports OBJ so"
        warn(f"it is read with y up, since {sign}. If z is up, put its base on z = 0.")
    return replace(shape, vertices=shape.vertices[:, [0, 2, 1]] * (1, -1, 1))


class _Resolver:
    """Gives trimesh the files that a mesh names. trimesh keeps silent about those that it lacks."""

    def __init__(self, file: Path, root: Path) -> None:
        self._referrers, self._root, self.missing = [file], root, list[str]()

    def get(self, name: str) -> bytes:
        # In an MTL file, options such as `-s 1 1 1` come before a texture's name.
        name = re.sub(r"^(-\w+(\s+(on|off|[-+\d.]+))+\s+)+", "", name.strip())
        for referrer in reversed(self._referrers):
            for spelling in (name, unquote(name)):
                if found := find_file(spelling, referrer, self._root):
                    self._referrers.append(found)
                    return found.read_bytes()
        self.missing.append(name)
        raise FileNotFoundError(name)

    __getitem__ = get


def _shape(mesh: Any, unit: float) -> Shape:
    shape = Shape(
        kind=int(mujoco.mjtGeom.mjGEOM_MESH),
        size=np.zeros(3),
        position=np.zeros(3),
        quaternion=np.array([1.0, 0, 0, 0]),
        rgba=PLAIN,
        collides=True,
        visible=True,
        vertices=np.asarray(mesh.vertices) * unit,
        faces=np.asarray(mesh.faces),
    )
    return _coloured(shape, mesh.visual)


def _joined(shapes: list[Any]) -> Shape:
    """One mesh, whose texture has a tile for each material. trimesh's own join mixes them up."""
    first, starts = shapes[0], np.cumsum([0, *(len(each.vertices) for each in shapes[:-1])])
    if len(shapes) == 1:
        return first
    whole = replace(
        first,
        vertices=np.concatenate([each.vertices for each in shapes]),
        faces=np.concatenate([x.faces + start for x, start in zip(shapes, starts, strict=True)]),
    )
    if all(each.texture is None and (each.rgba == first.rgba).all() for each in shapes):
        return whole

    tiles, corners = dict[bytes, int](), []
    for shape in shapes:
        image = Image.new("RGB", (1, 1), "white")
        uv = np.full((len(shape.faces), 3, 2), 0.5)
        if shape.texture is not None:
            image, uv = Image.fromarray(shape.texture), shape.uv[shape.uv_faces]
        tile = np.asarray(image.resize((_TILE, _TILE))) * shape.rgba[:3]
        index = tiles.setdefault(tile.round().astype(np.uint8).tobytes(), len(tiles))
        # A texture repeats. A tile cannot, and its edge would blend with the next one.
        corners.append((index, np.clip(uv - np.floor(uv.mean(axis=1, keepdims=True)), 0.02, 0.98)))

    side = math.ceil(len(tiles) ** 0.5)
    atlas = Image.new("RGB", (side * _TILE, side * _TILE))
    for pixels, index in tiles.items():
        place = (index % side * _TILE, index // side * _TILE)
        atlas.paste(Image.frombytes("RGB", (_TILE, _TILE), pixels), place)
    uv = np.concatenate([each + divmod(i, side)[::-1] for i, each in corners]).reshape(-1, 2) / side
    uv_faces = np.arange(len(uv)).reshape(-1, 3)
    return replace(whole, rgba=np.ones(4), uv=uv, uv_faces=uv_faces, texture=np.asarray(atlas))


def _coloured(shape: Shape, visual: Any) -> Shape:
    if visual.kind in ("vertex", "face"):
        return _with_palette(shape, visual.face_colors[:, :3])
    if visual.kind != "texture":
        return shape

    material = visual.material
    image = getattr(material, "image", None) or getattr(material, "baseColorTexture", None)
    if visual.uv is None or not image or max(image.size) <= 2:  # 2 px is trimesh's placeholder
        return replace(shape, rgba=np.append(material.main_color[:3], 255) / 255)
    tint = getattr(material, "baseColorFactor", None)
    # Only its hue counts, since converters put their default grey there.
    rgba = np.ones(4) if tint is None else np.append(tint[:3] / max(*tint[:3], 1), 1)
    # MuJoCo counts texture rows from the top.
    uv, texture = visual.uv * (1, -1) + (0, 1), np.asarray(image.convert("RGB"))
    return replace(shape, rgba=rgba, uv=uv, uv_faces=shape.faces, texture=texture)


def _with_palette(shape: Shape, colours: np.ndarray) -> Shape:
    """MuJoCo has no colours `[F, 3]` for faces, so each face points at one pixel of a texture."""
    image = Image.fromarray(np.ascontiguousarray(colours[None], np.uint8)).quantize(_PALETTE**2)
    texture = np.resize(np.array(image.getpalette(), np.uint8), (_PALETTE, _PALETTE, 3))
    uv = (np.array(list(np.ndindex(_PALETTE, _PALETTE)))[:, ::-1] + 0.5) / _PALETTE
    uv_faces = np.asarray(image, int).reshape(-1, 1).repeat(3, axis=1)
    return replace(shape, rgba=np.ones(4), uv=uv, uv_faces=uv_faces, texture=texture)


def _head(file: Path) -> str:
    with file.open("rb") as stream:
        return stream.read(4096).decode("utf-8-sig", "replace")
