"""Warp's frames, beside OpenGL's and MuJoCo's own rays."""

import pickle
from dataclasses import replace

import making
import mujoco
import numpy as np
import pytest
import warp

from rollyard.platform.core.plugins import task_names
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.objects.families import build_family
from rollyard.platform.scenes.objects.object_folder import read_folder
from rollyard.platform.storage.episodes import entry_of
from rollyard.platform.worlds.mujoco.gl_renderer import GlRenderer
from rollyard.platform.worlds.mujoco.raycast import renderer as raycast
from rollyard.platform.worlds.mujoco.raycast import shading, tracing
from rollyard.platform.worlds.mujoco.renderer import renderer_of
from rollyard.platform.worlds.mujoco.simulation import Simulation


def simulation(kind="pick", catalogue=None, **scene):
    (case,) = making.cases(1, catalogue, task={"kind": kind}, **scene)
    return Simulation(case, catalogue or Catalogue())


def assert_alike(simulation):
    """OpenGL's round shapes have facets, and its shadows have steps, so some edges differ."""
    pictures = [
        [*each.views(simulation).values(), each.portrait(simulation, 0)]
        for each in map(renderer_of, ("osmesa", "warp"))
    ]
    for one, other in zip(*pictures, strict=True):
        gaps = np.abs(one.astype(int) - other).max(axis=-1)
        assert one.std() > 5 and gaps.mean() < 5 and (gaps > 24).mean() < 0.04


@pytest.mark.parametrize("look", ["plain", "realistic"])
@pytest.mark.parametrize("kind", task_names())
def test_every_task_looks_as_opengl_draws_it(kind, look):
    assert_alike(simulation(kind, look=look))


def test_so_do_scanned_objects_and_the_panda(ycb):
    assert_alike(simulation(catalogue=Catalogue(read_folder(ycb)), image_size=128))
    assert_alike(simulation(engine="robosuite", look="realistic"))


def test_so_does_glass():
    cube = build_family("cube")
    shapes = tuple(replace(each, rgba=np.array([1, 0, 0, 0.4])) for each in cube.shapes)
    assert_alike(simulation(catalogue=Catalogue([replace(cube, name="glass", shapes=shapes)])))


@pytest.mark.parametrize("kind", ["pick", "drawer", "carry"])
def test_each_pixel_shows_the_geom_that_mujocos_ray_meets(kind):
    drawn = simulation(kind, image_size=48, views=3)
    model, data = drawn.model, drawn.data
    model.geom_rgba[:], model.geom_matid[:] = (0, 0, 0, 1), -1
    model.geom_rgba[:, 0] = np.arange(1, model.ngeom + 1) / 255
    model.light_ambient[:], model.light_diffuse[:], model.light_specular[:] = 1, 0, 0
    groups, met = np.uint8([1, 1, 1, 0, 0, 0]), np.zeros(1, np.int32)
    for name, image in renderer_of("warp").views(drawn).items():
        camera, wrong = data.camera(name), 0
        slope = np.tan(np.radians(model.camera(name).fovy[0]) / 2)
        for row, column in np.ndindex(48, 48):
            across, down = slope * ((np.array([column, row]) + 0.5) / 24 - 1)
            step = camera.xmat.reshape(3, 3) @ (across, -down, -1)
            start, geom = camera.xpos + 0.02 * step, int(image[row, column, 0]) - 1
            nearest = mujoco.mj_ray(model, data, start, step, groups, True, -1, met)
            shape = data.geom_xpos[geom], data.geom_xmat[geom], model.geom_size[geom]
            own = mujoco.mju_rayGeom(*shape, start, step, model.geom_type[geom])
            wrong += geom != met[0] and abs(own - nearest) > 1e-5  # two faces may coincide
        assert wrong <= 1 and len(np.unique(image)) > 4


def test_different_worlds_are_one_batch_and_none_changes_anothers_pixels(monkeypatch):
    looks = [("pick", "realistic"), ("carry", "plain"), ("tidy", "realistic"), ("place", "plain")]
    worlds = [simulation(kind, look=look, image_size=32) for kind, look in looks]
    alone = [dict(renderer_of("warp").views(each)) for each in worlds]

    batches, draw = [], raycast._draw
    monkeypatch.setattr(raycast, "_draw", lambda reels: batches.append(len(reels)) or draw(reels))
    late = [renderer_of("warp").film(each, range(3))[-1] for each in worlds]
    assert not batches
    np.testing.assert_equal(sent := pickle.loads(pickle.dumps(late)), alone)
    assert batches == [4] and type(sent[0]) is dict


def test_a_teachers_episode_is_one_batch_with_the_same_states_and_dropped_views(monkeypatch):
    batches, draw = [], raycast._draw
    monkeypatch.setattr(raycast, "_draw", lambda reels: batches.append(1) or draw(reels))
    task = making.PLAIN | {"troubles": {"view_drops": 1}}
    for number, case in enumerate(making.cases(3, task=task, image_size=32), 1):
        one, other = (making.run(case, draw=True, renderer=x) for x in ("osmesa", "warp"))
        assert entry_of(one).state_digest == entry_of(other).state_digest
        assert len(batches) == number
        black = [[~x.frames.any(axis=(1, 2, 3)) for x in y.views.values()] for y in (one, other)]
        np.testing.assert_array_equal(*black)
        assert np.any(black)
        assert (
            np.abs(one.views["wrist"].frames.astype(int) - other.views["wrist"].frames).mean() < 3
        )

    monkeypatch.setattr(raycast, "_MOST_PIXELS", 10 * 32**2)
    again = making.run(case, draw=True, renderer="warp")
    assert entry_of(again) == entry_of(other) and len(batches) > 8


def test_opengl_draws_a_wide_table_after_a_narrow_one(monkeypatch):
    monkeypatch.setattr("rollyard.platform.worlds.mujoco.gl_renderer.start_gl", lambda _: None)
    renderer_of("osmesa").views(wide := simulation("carry"))
    used, fresh = GlRenderer("osmesa"), GlRenderer("osmesa")
    used.views(simulation("pick"))
    np.testing.assert_equal(used.views(wide), fresh.views(wide))
    used.close(), fresh.close()


@pytest.mark.slow
@pytest.mark.parametrize("module", [tracing, shading])
@pytest.mark.parametrize("arch", [80, 90])
def test_on_a_gpu_no_kernel_takes_its_argument_for_local_memory(module, arch, tmp_path):
    warp.compile_aot_module(module, arch=arch, module_dir=tmp_path, use_ptx=True)
    code = next(tmp_path.glob("*.ptx")).read_text()
    assert ".entry" in code and not ("cvta.param" in code and "cvta.to.local" in code)
