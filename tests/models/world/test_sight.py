"""Carrying pixels between views, against the cameras' own projection and the renderer."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from rollyard.models.training.learner import map_arrays
from rollyard.models.world.sight import carried, centres, mapped, sight_of
from rollyard.platform.core.embodiment import Camera
from rollyard.platform.core.geometry.camera import project, unproject

SIZE = 48
FRONT, WRIST = 0, 1


def seen_from(cameras, tcp):
    return map_arrays(sight_of([cameras], tcp[None, None, None]), lambda each: each[0, 0, 0])


def by_name(episode):
    return sorted(episode.info.case.scene.rig.cameras, key=lambda each: each.name)


@pytest.mark.parametrize("height", [0.0, 0.05])
@pytest.mark.parametrize("source", [FRONT, WRIST])
def test_a_pixel_is_carried_to_where_the_other_camera_projects_its_place(episodes, source, height):
    cameras, (before, after) = by_name(episodes[0]), episodes[0].executed.tcp[[0, 20], 0]
    now = map_arrays(seen_from(cameras, after), lambda each: each[WRIST])
    then = map_arrays(seen_from(cameras, before), lambda each: each[source])
    found = carried(now, then, centres((SIZE, SIZE), "cpu"), height).numpy()

    for column, row in ((3, 40), (24, 24), (45, 10)):
        place = unproject(cameras[WRIST], np.array([column, row]) + 0.5, after, SIZE, height)
        wanted = project(cameras[source], place, before, SIZE)
        np.testing.assert_allclose((found[:, row, column] + 1) * SIZE / 2, wanted, atol=0.01)


def test_the_carried_wrist_view_is_nearer_the_rendered_one_than_a_copy_is(episodes):
    errors = []
    for each in episodes[:4]:
        then, now = (seen_from(by_name(each), each.measured.tcp[k, 0]) for k in (0, 16))
        first, later = (torch.tensor(each.observation(k).views["wrist"]).float() for k in (0, 16))
        where = carried(now, then, centres((SIZE, SIZE), "cpu"), 0.0)[WRIST].movedim(0, -1)
        read = functional.grid_sample(first.movedim(-1, 0)[None], where[None], align_corners=False)
        table = (where.abs().amax(-1) < 0.95) & (later.amax(-1) > 50)  # the fingers are black
        made = (read[0].movedim(0, -1), first)
        errors.append([(picture - later).abs()[table].median().item() for picture in made])
    moved, copied = np.mean(errors, axis=0)
    assert moved < copied / 2


def test_the_ray_through_the_hand_has_no_moment(episodes):
    cameras, tcp = by_name(episodes[0]), episodes[0].executed.tcp[20, 0]
    pixel = project(cameras[FRONT], tcp[:3], tcp, SIZE) / SIZE * 2 - 1
    places = torch.tensor(np.array([pixel, pixel + 0.2]).T[:, None]).float()
    at_it, beside = mapped(seen_from(cameras, tcp).moments[FRONT], places).norm(dim=0)[0]
    assert at_it < 1e-5 < 0.03 < beside


def test_a_camera_without_calibration_stands_still(episodes):
    cameras = [Camera(name="top", mount="base", T_mount_camera=(), fovy=0)]
    now, then = (seen_from(cameras, episodes[0].executed.tcp[k, 0]) for k in (20, 0))
    places = centres((6, 6), "cpu")
    torch.testing.assert_close(carried(now, then, places, 0.04)[0], places)
