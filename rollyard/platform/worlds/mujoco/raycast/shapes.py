"""Where a ray meets a geom, in the geom's own frame."""

import mujoco
import warp as wp

from rollyard.platform.worlds.mujoco.raycast.tables import Geom

wp.set_module_options({"enable_backward": False})

PLANE, CAPSULE, CYLINDER, BOX, MESH = (
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}"))
    for name in ("PLANE", "CAPSULE", "CYLINDER", "BOX", "MESH")
)
NEVER = 1e9
_TINY = 1e-12


@wp.func
def _in_slab(start: float, step: float, half: float) -> wp.vec2:
    """When the ray enters and leaves. It misses if the first is the later."""
    rate = wp.where(wp.abs(step) < _TINY, _TINY, step)
    middle, reach = -start / rate, half / wp.abs(rate)
    return wp.vec2(middle - reach, middle + reach)


@wp.func
def _in_ball(start: wp.vec3, step: wp.vec3, radius: float) -> wp.vec2:
    # By the nearest point, since the usual discriminant loses a small, far shape in float32.
    speed = wp.max(wp.length_sq(step), _TINY)
    middle = -wp.dot(start, step) / speed
    spare = radius * radius - wp.length_sq(start + middle * step)
    if spare < 0.0:
        return wp.vec2(NEVER, -NEVER)
    reach = wp.sqrt(spare / speed)
    return wp.vec2(middle - reach, middle + reach)


@wp.func
def _in_both(one: wp.vec2, other: wp.vec2) -> wp.vec2:
    both = wp.vec2(wp.max(one[0], other[0]), wp.min(one[1], other[1]))
    return wp.where(both[0] <= both[1], both, wp.vec2(NEVER, -NEVER))


@wp.func
def entry(kind: int, size: wp.vec3, start: wp.vec3, step: wp.vec3) -> float:
    """After how many steps the ray enters a shape that is no mesh. A plane has one side."""
    if kind == PLANE:
        steps = -start[2] / wp.min(step[2], -_TINY)
        point = wp.abs(start + steps * step)
        return wp.where(point[0] <= size[0] and point[1] <= size[1], steps, NEVER)
    if kind == BOX:
        across = _in_both(
            _in_slab(start[0], step[0], size[0]), _in_slab(start[1], step[1], size[1])
        )
        return _in_both(across, _in_slab(start[2], step[2], size[2]))[0]
    if kind == CYLINDER or kind == CAPSULE:  # noqa: SIM109 (Warp has no `in`)
        tube = _in_ball(wp.vec3(start[0], start[1], 0.0), wp.vec3(step[0], step[1], 0.0), size[0])
        steps = _in_both(tube, _in_slab(start[2], step[2], size[2]))[0]
        if kind == CYLINDER:
            return steps
        end = wp.vec3(0.0, 0.0, size[2])
        top, bottom = _in_ball(start - end, step, size[0]), _in_ball(start + end, step, size[0])
        return wp.min(steps, wp.min(top[0], bottom[0]))
    return _in_ball(wp.cw_div(start, size), wp.cw_div(step, size), 1.0)[0]


@wp.func
def normal_at(geom: Geom, point: wp.vec3) -> wp.vec3:
    """Of a shape that is no mesh. It need not be of unit length."""
    size, normal = geom.size, wp.vec3()
    if geom.kind == PLANE:
        normal[2] = 1.0
    elif geom.kind == BOX:
        axis = int(wp.argmax(wp.abs(point) - size))
        normal[axis] = wp.sign(point[axis])
    elif geom.kind == CYLINDER:
        normal = wp.vec3(point[0], point[1], 0.0)
        if wp.abs(point[2]) - size[2] > wp.length(normal) - size[0]:
            normal = wp.vec3(0.0, 0.0, point[2])
    elif geom.kind == CAPSULE:
        normal = point - wp.vec3(0.0, 0.0, wp.clamp(point[2], -size[2], size[2]))
    else:
        normal = wp.cw_div(point, wp.cw_mul(size, size))
    return normal
