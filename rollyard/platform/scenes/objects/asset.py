"""A rigid object as plain arrays, whatever file it came from."""

import io
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import mujoco
import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from rollyard.platform.core.scene import Rgb
from rollyard.platform.robots.arm_model import OBJECT_BIT, ROBOT_BIT

OBJECT_GROUP = 2  # of visible geoms; the stage and the robot are in groups 0 and 1

_GEOM = mujoco.mjtGeom
_SURFACE_SPACING = 0.003  # m between the points that grasps are planned on
_MAX_SURFACE_POINTS = 3000  # for each shape
_BALLAST, _BALLAST_ARM = 0.002, 0.005  # of the mass; m


@dataclass(frozen=True, eq=False)
class Shape:
    """One geom. A mesh collides as its convex hull."""

    kind: int  # a mujoco.mjtGeom
    size: np.ndarray  # [3]
    position: np.ndarray  # [3]
    quaternion: np.ndarray  # [4]
    rgba: np.ndarray  # [4]
    collides: bool
    visible: bool
    vertices: np.ndarray | None = None  # [V, 3]
    faces: np.ndarray | None = None  # [F, 3]
    uv: np.ndarray | None = None  # [U, 2]
    uv_faces: np.ndarray | None = None  # [F, 3]
    texture: np.ndarray | None = None  # uint8 [H, W, 3]

    @cached_property
    def is_upright_cylinder(self) -> bool:
        axis = Rotation.from_quat(self.quaternion, scalar_first=True).as_matrix()[:, 2]
        return self.kind == _GEOM.mjGEOM_CYLINDER and self.collides and abs(axis[2]) > 0.999

    def outline(self) -> np.ndarray:
        """Points `[P, 3]` in the object's frame whose convex hull is the shape."""
        x, y, z = self.size
        ends = np.array([[0, 0, y], [0, 0, -y]])[:, None]
        if self.vertices is not None:
            local = self.vertices
        elif self.kind == _GEOM.mjGEOM_BOX:
            local = np.array(list(np.ndindex(2, 2, 2))) * 2 * self.size - self.size
        elif self.kind == _GEOM.mjGEOM_CYLINDER:
            local = x * _globe(np.zeros(1)) + ends
        elif self.kind == _GEOM.mjGEOM_CAPSULE:
            local = x * _UNIT_SPHERE + ends
        else:
            local = _UNIT_SPHERE * ((x, y, z) if self.kind == _GEOM.mjGEOM_ELLIPSOID else x)

        rotation = Rotation.from_quat(self.quaternion, scalar_first=True)
        return rotation.apply(local.reshape(-1, 3)) + self.position


def _globe(latitudes: np.ndarray) -> np.ndarray:
    around, up = np.meshgrid(np.linspace(0, 2 * np.pi, 36, endpoint=False), latitudes)
    points = [np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)]
    return np.stack(points, axis=-1).reshape(-1, 3)


_UNIT_SPHERE = _globe(np.linspace(-np.pi / 2, np.pi / 2, 9))


@dataclass(frozen=True, eq=False)
class Asset:
    """An object in the attitude in which it rests, with its centre of mass at the origin."""

    name: str
    shapes: tuple[Shape, ...]
    mass: float
    rest_height: float = 0.0  # of the centre of mass above the table, m
    rolls: bool = False  # it rests on a point or a line

    @cached_property
    def surface(self) -> np.ndarray:
        """Points `[P, 3]` spread over the colliding shapes."""
        random = np.random.default_rng(0)
        return np.concatenate(
            [_sample_hull(shape.outline(), random) for shape in self.shapes if shape.collides]
        )

    @cached_property
    def radius(self) -> float:
        """Of the circle on the table that holds the object (m)."""
        return float(np.linalg.norm(self.surface[:, :2], axis=1).max())

    @cached_property
    def top(self) -> float:
        """How far the resting object reaches above its centre of mass (m)."""
        return float(self.surface[:, 2].max())

    def add_to(
        self,
        spec: mujoco.MjSpec,
        name: str,
        scale: float = 1.0,
        rgb: Rgb | None = None,
        friction: float = 1.0,
        mass: float | None = None,
        is_free: bool = True,
    ) -> mujoco.MjsBody:
        """Add the object as a body. Its mass is spread evenly through its colliding shapes."""
        body = spec.worldbody.add_body(name=name)
        if is_free:
            body.add_freejoint()
        mass = mass or self.mass
        if any(each.is_upright_cylinder for each in self.shapes):
            # MuJoCo loses a cylinder's contact with the plane at a tilt of about 1e-15, and it
            # jumps. A centre of mass 10 µm off the axis keeps the tilt far above that.
            ballast = body.add_geom(size=(1e-4, 0, 0), pos=(_BALLAST_ARM, 0, 0), group=3)
            ballast.mass, ballast.contype, ballast.conaffinity = mass * _BALLAST, 0, 0
            mass -= ballast.mass
        density = mass / (self._volume * scale**3)

        for index, shape in enumerate(self.shapes):
            geom = body.add_geom(
                type=_GEOM(shape.kind),
                size=shape.size * scale,
                pos=shape.position * scale,
                quat=shape.quaternion,
                rgba=(*rgb, 1) if rgb else shape.rgba,
                group=OBJECT_GROUP if shape.visible else 3,
                contype=OBJECT_BIT * shape.collides,
                conaffinity=(OBJECT_BIT | ROBOT_BIT) * shape.collides,
                density=density * shape.collides,
                # Without rolling friction, a nudged ball would never stop.
                condim=6 if self.rolls else 3,
                friction=(friction, 0.005, 0.001),
                # MuJoCo's contacts soften as bodies get lighter; at its defaults the fingers
                # would close right through a 20 g object.
                solref=(0.01, 1),
                solimp=(0.98, 0.998, 0.001, 0.5, 2),
                solmix=1000,
            )
            if shape.vertices is not None:
                _add_mesh(spec, geom, f"{name}_{index}", shape, scale)
        return body

    def to_npz(self) -> bytes:
        arrays: dict[str, Any] = {
            "physics": [self.mass, self.rest_height, self.rolls, len(self.shapes)]
        }
        for index, shape in enumerate(self.shapes):
            arrays |= {f"{index}.{k}": v for k, v in vars(shape).items() if v is not None}
        stream = io.BytesIO()
        np.savez_compressed(stream, **arrays)
        return stream.getvalue()

    @classmethod
    def from_npz(cls, name: str, content: bytes) -> Self:
        with np.load(io.BytesIO(content)) as stored:
            arrays = {key: value if value.ndim else value.item() for key, value in stored.items()}
        mass, rest_height, rolls, count = arrays["physics"].tolist()
        shapes = []
        for index in range(int(count)):
            values: dict[str, Any] = {
                f.name: arrays.get(f"{index}.{f.name}") for f in fields(Shape)
            }
            shapes.append(Shape(**values))
        return cls(name, tuple(shapes), mass, rest_height, bool(rolls))

    @cached_property
    def _volume(self) -> float:
        return volume_of(self.shapes)


def volume_of(shapes: tuple[Shape, ...]) -> float:
    """Of the colliding shapes (m³), counting overlaps twice as MuJoCo does."""
    return sum(_volume(shape) for shape in shapes if shape.collides)


def _volume(shape: Shape) -> float:
    x, y, z = shape.size
    if shape.vertices is not None:
        return float(ConvexHull(shape.vertices).volume)
    return {
        _GEOM.mjGEOM_BOX: 8 * x * y * z,
        _GEOM.mjGEOM_SPHERE: 4 / 3 * np.pi * x**3,
        _GEOM.mjGEOM_ELLIPSOID: 4 / 3 * np.pi * x * y * z,
        _GEOM.mjGEOM_CYLINDER: 2 * np.pi * x**2 * y,
        _GEOM.mjGEOM_CAPSULE: 2 * np.pi * x**2 * y + 4 / 3 * np.pi * x**3,
    }[_GEOM(shape.kind)]


def _sample_hull(outline: np.ndarray, random: np.random.Generator) -> np.ndarray:
    hull = ConvexHull(outline)
    triangles = outline[hull.simplices]  # [F, 3, 3]
    areas = np.linalg.norm(np.cross(*(triangles[:, 1:] - triangles[:, :1]).swapaxes(0, 1)), axis=1)

    count = min(round(hull.area / _SURFACE_SPACING**2), _MAX_SURFACE_POINTS)
    chosen = triangles[random.choice(len(triangles), count, p=areas / areas.sum())]
    inner = np.einsum("pc,pcx->px", random.dirichlet(np.ones(3), count), chosen)
    return np.concatenate([outline[hull.vertices], inner])


def _add_mesh(
    spec: mujoco.MjSpec, geom: mujoco.MjsGeom, name: str, shape: Shape, scale: float
) -> None:
    assert shape.vertices is not None and shape.faces is not None
    inertia = mujoco.mjtMeshInertia
    mesh = spec.add_mesh(
        name=name,
        uservert=(shape.vertices * scale).ravel().tolist(),
        userface=shape.faces.ravel().tolist(),
        inertia=inertia.mjMESH_INERTIA_CONVEX if shape.collides else inertia.mjMESH_INERTIA_SHELL,
    )
    geom.meshname = name

    if shape.texture is not None and shape.uv is not None and shape.uv_faces is not None:
        mesh.usertexcoord = shape.uv.ravel().tolist()
        mesh.userfacetexcoord = shape.uv_faces.ravel().tolist()
        geom.material = add_textured_material(spec, name, shape.texture).name


def add_textured_material(spec: mujoco.MjSpec, name: str, image: np.ndarray) -> mujoco.MjsMaterial:
    height, width, _ = image.shape
    texture = spec.add_texture(
        name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, width=width, height=height, nchannel=3
    )
    texture.data = image.tobytes()
    material = spec.add_material(name=name, specular=0)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    return material
