"""Rigid objects in URDF, and in Gazebo's SDF, which says the same things in other words.

MuJoCo's own URDF reader finds no `package://` mesh, reads no DAE and keeps no texture.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.scenes.objects.asset import Shape
from rollyard.platform.scenes.objects.files.mesh import PLAIN, read_mesh
from rollyard.platform.scenes.objects.files.references import find_file, one_line

_GEOM = mujoco.mjtGeom
_ROUND = {
    "sphere": _GEOM.mjGEOM_SPHERE,
    "cylinder": _GEOM.mjGEOM_CYLINDER,
    "capsule": _GEOM.mjGEOM_CAPSULE,
}


def urdf_parts(file: Path, root: Path) -> list[Path]:
    """The meshes that it uses."""
    try:
        meshes = _parse(file).iter("mesh")
    except RollyardError:
        return []  # reported when the object is read
    return [found for each in meshes if (found := find_file(_address(each), file, root))]


def read_urdf(
    file: Path, root: Path, warn: Callable[[str], None]
) -> tuple[tuple[Shape, ...], float]:
    """Its shapes, and its mass or 0."""
    top = _parse(file)
    models = [top] if top.tag == "robot" else list(top.iter("model"))
    joints = [joint for model in models for joint in model.findall("joint")]
    if len(models) != 1 or any(each.get("type") not in ("fixed", "floating") for each in joints):
        raise RollyardError("it is not one rigid body. Give one rigid object in each file.")

    model, shapes, mass = models[0], [], 0.0
    try:
        for link in model.findall("link"):
            T_model_link = _link_pose(link.get("name"), model) * _pose(link)
            for part in (*link.findall("visual"), *link.findall("collision")):
                shape, T_model_part = _shape(part, file, root, warn), T_model_link * _pose(part)
                shape = replace(
                    _painted(shape, part, model),
                    position=T_model_part.translation,
                    quaternion=T_model_part.rotation.as_quat(scalar_first=True),
                    collides=part.tag == "collision",
                    visible=part.tag == "visual",
                )
                shapes.append(shape)
            for each in link.findall("inertial/mass"):
                mass += float(each.get("value") or each.text or 0)
    except (ValueError, IndexError, RecursionError) as error:
        raise RollyardError(f"it has a bad value ({one_line(error)}). Correct it.") from None

    if not shapes:
        raise RollyardError("it has no geometry. Add some, or move the file out of the folder.")
    if len({each.collides for each in shapes}) == 1:
        shapes = [replace(each, collides=True, visible=True) for each in shapes]
    return tuple(shapes), mass


def _parse(file: Path) -> Element:
    try:
        return ElementTree.fromstring(file.read_bytes().strip())
    except (ElementTree.ParseError, OSError) as error:
        raise RollyardError(f"it is not valid XML ({one_line(error)}). Correct it.") from None


def _numbers(element: Element, name: str, default: str = "") -> np.ndarray:
    """URDF has as attributes what SDF has as children."""
    text = element.get(name) or element.findtext(name) or default
    return np.array(text.replace(",", " ").split(), float)


def _address(mesh: Element) -> str:
    return mesh.get("filename") or mesh.findtext("uri") or ""


def _pose(element: Element) -> RigidTransform:
    if (origin := element.find("origin")) is not None:
        values = np.append(_numbers(origin, "xyz", "0 0 0"), _numbers(origin, "rpy", "0 0 0"))
    else:
        values = _numbers(element, "pose", "0 0 0 0 0 0")
    pose = element.find("pose")
    options = {} if pose is None else pose.attrib
    if options.get("relative_to") or options.get("frame"):
        raise RollyardError("it has a pose in a named frame. Give each relative to its parent.")
    rotation = Rotation.from_euler("xyz", values[3:], degrees=options.get("degrees") == "true")
    return RigidTransform.from_components(values[:3], rotation)


def _link_pose(name: str | None, model: Element) -> RigidTransform:
    """By URDF's joints. An SDF link has a pose of its own."""
    for joint in model.findall("joint") if model.tag == "robot" else ():
        ends = {each.tag: each.get("link") for each in joint}
        if ends.get("child") == name:
            return _link_pose(ends.get("parent"), model) * _pose(joint)
    return RigidTransform.identity()


def _shape(part: Element, file: Path, root: Path, warn: Callable[[str], None]) -> Shape:
    form = part.findall("geometry/*")[0]
    if form.tag == "mesh":
        if not (found := find_file(_address(form), file, root)):
            raise RollyardError(f"its mesh {_address(form)} is missing. Correct the path.")
        try:
            shape = read_mesh(found, root, warn)
        except RollyardError as error:
            raise RollyardError(f"its mesh {found.name}: {error}") from None
        assert shape.vertices is not None and shape.faces is not None
        scale = np.broadcast_to(_numbers(form, "scale", "1"), 3)
        if scale.prod() < 0:  # a mirror turns the faces inside out
            uv_faces = None if shape.uv_faces is None else shape.uv_faces[:, ::-1]
            shape = replace(shape, faces=shape.faces[:, ::-1], uv_faces=uv_faces)
        return replace(shape, vertices=shape.vertices * scale)

    if form.tag == "box":
        kind, size = _GEOM.mjGEOM_BOX, _numbers(form, "size").reshape(3) / 2
    elif form.tag in _ROUND:
        radius, length = _numbers(form, "radius")[0], _numbers(form, "length", "0")[0]
        kind, size = _ROUND[form.tag], np.array([radius, length / 2, 0])
    else:
        raise RollyardError(f"it has a {form.tag}. Give a mesh, box, cylinder, capsule or sphere.")
    return Shape(int(kind), size, np.zeros(3), np.array([1.0, 0, 0, 0]), PLAIN, True, True)


def _painted(shape: Shape, part: Element, model: Element) -> Shape:
    """A mesh's own texture wins over a material, which URDF may define anywhere by its name."""
    own = part.find("material")
    if own is None or shape.texture is not None:
        return shape
    name = own.get("name")
    for material in (own, *(x for x in model.iter("material") if name and x.get("name") == name)):
        colour = material.find("color")
        rgba = _numbers(material, "diffuse") if colour is None else _numbers(colour, "rgba")
        if len(rgba) >= 3:
            return replace(shape, rgba=np.append(rgba[:3], 1))
    return shape
