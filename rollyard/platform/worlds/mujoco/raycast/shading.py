"""A pixel's colour, by the terms of OpenGL's lighting, taken at each pixel."""

import warp as wp

from rollyard.platform.worlds.mujoco.raycast.shapes import MESH, PLANE, normal_at
from rollyard.platform.worlds.mujoco.raycast.tables import Batch, Eye, Face, Geom
from rollyard.platform.worlds.mujoco.raycast.textures import colour_at, place_on_cube
from rollyard.platform.worlds.mujoco.raycast.tracing import Hit, first_hit

wp.set_module_options({"enable_backward": False})

_LAYERS = 4  # of see-through geoms in front of one another
_CLEARANCE = 5e-4  # m, so that a surface does not shade itself


@wp.struct
class _Surface:
    normal: wp.vec3
    place: wp.vec2  # on its texture
    density: float  # widths of that in a metre


@wp.func
def _surface(geom: Geom, hit: Hit, point: wp.vec3) -> _Surface:
    """All in the geom's frame."""
    texture, size = geom.texture, geom.size
    surface = _Surface(normal_at(geom, point), wp.vec2(), 0.0)
    if geom.kind == MESH:
        face = wp.array(ptr=geom.faces, shape=(hit.face + 1,), dtype=Face)[hit.face]
        place = wp.vec2(wp.dot(face.u, hit.corners), wp.dot(face.v, hit.corners))
        surface = _Surface(hit.corners * face.normals, place, face.density)
    elif geom.kind == PLANE:
        place = wp.vec2(point[0] / size[0], -point[1] / size[1])
        surface.place = 0.5 * wp.cw_mul(place, texture.repeats) - wp.vec2(0.5)
        surface.density = 0.5 * wp.max(texture.repeats[0] / size[0], texture.repeats[1] / size[1])
    if texture.is_cube:
        surface.place = place_on_cube(texture, wp.cw_div(point, size))
        surface.density = 0.5 / (wp.dot(size, wp.vec3(1.0)) - wp.min(size) - wp.max(size))
    return surface


@wp.func
def _lit(batch: Batch, eye: Eye, geom: Geom, point: wp.vec3, normal: wp.vec3) -> wp.vec3:
    rgb, to_eye = wp.vec3(geom.rgba[0], geom.rgba[1], geom.rgba[2]), eye.position - point
    colour = wp.cw_mul(eye.ambient, rgb)
    for index in range(eye.lights):
        light = batch.lights[eye.first_light + index]
        to_light, strength = -light.direction, 1.0
        if light.is_spot:
            to_light = wp.normalize(light.position - point)
            cosine = -wp.dot(to_light, light.direction)
            strength = wp.where(cosine > light.least_cosine, wp.pow(cosine, light.exponent), 0.0)
        facing = wp.dot(normal, to_light)
        if facing <= 0.0 or strength == 0.0:
            continue
        if light.shadow >= 0:
            step = point + _CLEARANCE * normal - light.position
            if first_hit(batch, eye.first_shadow + light.shadow, step, 0.05, 1.0).geom >= 0:
                continue
        halfway = wp.normalize(to_light + wp.normalize(to_eye))
        gleam = geom.specular * wp.pow(wp.max(wp.dot(normal, halfway), 1e-6), geom.shininess)
        colour += strength * (facing * wp.cw_mul(light.diffuse, rgb) + gleam * light.specular)
    return wp.min(colour, wp.vec3(1.0))


@wp.func
def _seen(batch: Batch, number: int, step: wp.vec3, pitch: float) -> wp.vec3:
    """`step` goes a metre deeper, where a pixel is `pitch` wide."""
    eye = batch.eyes[number]
    colour, clear, least = wp.vec3(), float(1.0), float(eye.near)  # noqa: UP018
    for _ in range(_LAYERS):
        hit = first_hit(batch, number, step, least, eye.far)
        if hit.geom < 0:
            break
        geom, pose = batch.geoms[eye.first_geom + hit.geom], eye.first_pose + hit.geom
        point, turn = eye.position + hit.steps * step, batch.turns[pose]
        surface = _surface(geom, hit, (point - batch.positions[pose]) * turn)
        normal = wp.normalize(turn * surface.normal)
        own = _lit(batch, eye, geom, point, normal)
        if geom.texture.width:
            span = pitch * hit.steps / wp.max(wp.abs(wp.dot(normal, step)), 0.05)
            own = wp.cw_mul(own, colour_at(geom.texture, surface.place, span * surface.density))

        colour += clear * geom.rgba[3] * own
        clear *= 1.0 - geom.rgba[3]
        least = hit.steps + 1e-5
        if clear == 0.0:
            break
    return colour


@wp.func
def _step_to(eye: Eye, pixel: wp.vec2, pitch: float, sample: int, samples: int) -> wp.vec3:
    """The middle of the pixel, or a turned grid with one sample in each row and column."""
    right = (float(sample) + 0.5) / float(samples)
    down = (float((0x2031 >> (4 * sample) & 3) % samples) + 0.5) / float(samples)
    x, y = (pixel[0] + right) * pitch - eye.slope, eye.slope - (pixel[1] + down) * pitch
    return eye.turn * wp.vec3(x, y, -1.0)


@wp.kernel
def draw(given: Batch, pixels: wp.array3d[wp.vec3ub]) -> None:
    # Handed on as it is, the argument would be read by CUDA 12.9 as if it lay in local memory.
    batch = Batch(given.eyes, given.geoms, given.lights, given.positions, given.turns, given.bands)
    number, row, column = wp.tid()
    eye = batch.eyes[number]
    pitch, pixel = 2.0 * eye.slope / float(pixels.shape[1]), wp.vec2(float(column), float(row))

    # As in OpenGL, only a pixel on an outline is lit more than once.
    samples, met = int(1), int(0)  # noqa: UP018, RUF046
    if eye.samples > 1:
        for sample in range(eye.samples):
            step = _step_to(eye, pixel, pitch, sample, eye.samples)
            geom = first_hit(batch, number, step, eye.near, eye.far).geom
            if sample > 0 and geom != met:
                samples = eye.samples
                break
            met = geom

    colour = wp.vec3()
    for sample in range(samples):
        colour += _seen(batch, number, _step_to(eye, pixel, pitch, sample, samples), pitch)
    pixels[number, row, column] = wp.vec3ub(colour * (255.0 / float(samples)) + wp.vec3(0.5))
