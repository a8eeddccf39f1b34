"""A texture's colour at a point, filtered as OpenGL filters it."""

import warp as wp

from rollyard.platform.worlds.mujoco.raycast.tables import Texture

wp.set_module_options({"enable_backward": False})


@wp.func
def _texel(texture: Texture, index: int) -> wp.vec3:
    texel = wp.array(ptr=texture.texels, shape=(index + 1,), dtype=wp.vec4ub)[index]
    return wp.vec3(float(texel[0]), float(texel[1]), float(texel[2])) / 255.0


@wp.func
def _bilinear(texture: Texture, level: int, place: wp.vec2) -> wp.vec3:
    first, width, height = int(0), int(texture.width), int(texture.height)  # noqa: UP018, RUF046
    for _ in range(level):
        if width * height > 1:
            first += width * height
            width, height = wp.max(width // 2, 1), wp.max(height // 2, 1)

    # From one whole image further on, so that the texel before the first is the last.
    x = (place[0] - wp.floor(place[0]) + 1.0) * float(width) - 0.5
    y = (place[1] - wp.floor(place[1]) + 1.0) * float(height) - 0.5
    left, right = int(x) % width, (int(x) + 1) % width
    top, bottom = first + int(y) % height * width, first + (int(y) + 1) % height * width
    upper = wp.lerp(_texel(texture, top + left), _texel(texture, top + right), wp.frac(x))
    lower = wp.lerp(_texel(texture, bottom + left), _texel(texture, bottom + right), wp.frac(x))
    return wp.lerp(upper, lower, wp.frac(y))


@wp.func
def colour_at(texture: Texture, place: wp.vec2, share: float) -> wp.vec3:
    """For a pixel that covers this share of the texture's width."""
    level = wp.clamp(wp.log2(wp.max(share * float(texture.width), 1.0)), 0.0, 16.0)
    finer, coarser = (
        _bilinear(texture, int(level), place),
        _bilinear(texture, int(level) + 1, place),
    )
    return wp.lerp(finer, coarser, wp.frac(level))


@wp.func
def place_on_cube(texture: Texture, direction: wp.vec3) -> wp.vec2:
    """OpenGL's faces are +x, -x, +y, -y, +z and -z. A square image serves for all six."""
    axis = int(wp.argmax(wp.abs(direction)))
    side, on = wp.sign(direction[axis]), direction / wp.abs(direction[axis])
    place = wp.vec2(side * on[0], -on[1])
    if axis == 0:
        place = wp.vec2(-side * on[2], -on[1])
    elif axis == 1:
        place = wp.vec2(on[0], side * on[2])
    face, faces = float(2 * axis) + wp.step(side), float(texture.height // texture.width)
    return wp.vec2(0.5 + 0.5 * place[0], (face + 0.5 + 0.5 * place[1]) / faces)
