"""The rows that the kernels read. Those of a batch's scenes lie end to end, so none is padded."""

import warp as wp


@wp.struct
class Texture:
    texels: wp.uint64  # the address of RGBA bytes: the image, then each halving of it; or 0
    width: int
    height: int
    is_cube: int  # its faces lie one above another
    repeats: wp.vec2


@wp.struct
class Geom:
    kind: int  # a mujoco.mjtGeom
    size: wp.vec3
    centre: wp.vec3  # of a box around it, in its own frame
    half: wp.vec3
    rgba: wp.vec4
    specular: float
    shininess: float
    mesh: wp.uint64  # the id of a wp.Mesh
    faces: wp.uint64  # the address of its Face rows
    texture: Texture


@wp.struct
class Face:
    normals: wp.mat33  # a row for each corner
    u: wp.vec3
    v: wp.vec3
    density: float  # lengths of the texture in a metre


@wp.struct
class Light:
    position: wp.vec3
    direction: wp.vec3
    diffuse: wp.vec3
    specular: wp.vec3
    is_spot: int
    least_cosine: float
    exponent: float
    shadow: int  # its place among its scene's lights that cast shadows, or -1


@wp.struct
class Eye:
    """A camera at one frame, or a light that casts shadows. It looks along -z."""

    position: wp.vec3
    turn: wp.mat33
    slope: float  # the tangent of half its field
    near: float
    far: float
    samples: int  # for each pixel
    ambient: wp.vec3
    geoms: int  # how many
    lights: int
    first_geom: int
    first_light: int
    first_pose: int
    first_shadow: int  # among the eyes


@wp.struct
class Batch:
    eyes: wp.array[Eye]  # the cameras come first
    geoms: wp.array[Geom]
    lights: wp.array[Light]
    positions: wp.array[wp.vec3]  # of each geom in each frame
    turns: wp.array[wp.mat33]
    bands: wp.array4d[wp.uint32]  # [eye, axis, band, word]: a bit for each geom that it may show
