"""Finds the first geom along a ray.

An eye's field is cut into bands, across and down. A ray is tried against only those geoms whose
boxes reach into both of its bands.
"""

import warp as wp

from rollyard.platform.worlds.mujoco.raycast.shapes import MESH, entry
from rollyard.platform.worlds.mujoco.raycast.tables import Batch, Eye

wp.set_module_options({"enable_backward": False})

BANDS = 64  # the first and the last hold all that lies outside the field
WORD = 32  # bits


@wp.struct
class Hit:
    geom: int  # among its scene's, or -1
    steps: float
    face: int
    corners: wp.vec3  # the weight of each of the face's


@wp.func
def bands_of(eye: Eye, seen: wp.vec3) -> wp.vec2i:
    """For a point in the eye's frame."""
    scale = float(BANDS // 2 - 1) / (eye.slope * wp.max(-seen[2], 1e-6))
    middle, last = float(BANDS // 2), float(BANDS - 1)
    across = wp.clamp(middle + scale * seen[0], 0.0, last)
    return wp.vec2i(int(across), int(wp.clamp(middle + scale * seen[1], 0.0, last)))


@wp.func
def _corner(number: int) -> wp.vec3:
    return wp.vec3(float(number & 1) * 2.0, float(number & 2), float(number & 4) / 2.0) - wp.vec3(
        1.0
    )


@wp.kernel
def mark_bands(batch: Batch) -> None:
    number, index = wp.tid()
    eye = batch.eyes[number]
    if index >= eye.geoms:
        return
    geom, pose = batch.geoms[eye.first_geom + index], eye.first_pose + index
    turn = wp.transpose(eye.turn) * batch.turns[pose]
    centre = (batch.positions[pose] - eye.position) * eye.turn + turn * geom.centre
    edges = turn * wp.diag(geom.half + wp.vec3(1e-5))

    # The corners in front of the near plane, and the points where edges cross that plane.
    low, high = wp.vec2i(BANDS), wp.vec2i(-1)
    for corner in range(8):
        one = centre + edges * _corner(corner)
        if -one[2] > eye.near:
            for axis in range(3):
                other = centre + edges * _corner(corner ^ (1 << axis))
                if -other[2] <= eye.near:
                    other = wp.lerp(one, other, (eye.near + one[2]) / (one[2] - other[2]))
                bands = bands_of(eye, other)
                low, high = wp.min(low, bands), wp.max(high, bands)
            bands = bands_of(eye, one)
            low, high = wp.min(low, bands), wp.max(high, bands)

    bit = wp.uint32(1) << wp.uint32(index % WORD)
    for axis in range(2):
        for band in range(low[axis], high[axis] + 1):
            wp.atomic_or(batch.bands, number, axis, band, index // WORD, bit)


@wp.func
def first_hit(batch: Batch, number: int, step: wp.vec3, least: float, most: float) -> Hit:
    """Between so many steps from the eye of this number."""
    eye = batch.eyes[number]
    bands = bands_of(eye, step * eye.turn)
    hit = Hit(-1, most, 0, wp.vec3())
    for word in range((eye.geoms + WORD - 1) // WORD):
        bits = batch.bands[number, 0, bands[0], word] & batch.bands[number, 1, bands[1], word]
        while bits != wp.uint32(0):
            rest = bits & (bits - wp.uint32(1))
            index = word * WORD + int(wp.log2(float(bits ^ rest)) + 0.5)
            bits = rest

            row, pose = eye.first_geom + index, eye.first_pose + index
            start = (eye.position - batch.positions[pose]) * batch.turns[pose]
            along = step * batch.turns[pose]
            if batch.geoms[row].kind == MESH:
                mesh = batch.geoms[row].mesh
                met = wp.mesh_query_ray(mesh, start + least * along, along, hit.steps - least)
                if met.result:
                    corners = wp.vec3(met.u, met.v, 1.0 - met.u - met.v)
                    hit = Hit(index, least + met.t, met.face, corners)
            else:
                steps = entry(batch.geoms[row].kind, batch.geoms[row].size, start, along)
                if steps > least and steps < hit.steps:
                    hit = Hit(index, steps, 0, wp.vec3())
    return hit
