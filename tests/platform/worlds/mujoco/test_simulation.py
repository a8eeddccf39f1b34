import gc
import os
import subprocess
import sys
import weakref

import making
import numpy as np
import pytest

from rollyard.platform.core.geometry.camera import project
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.storage.episodes import pack_episodes
from rollyard.platform.worlds.mujoco.render_backend import gl_variables
from rollyard.platform.worlds.mujoco.renderer import renderer_of
from rollyard.platform.worlds.mujoco.simulation import Simulation
from rollyard.platform.worlds.mujoco.world import SimWorld


def digest(episode):
    return pack_episodes([episode]).entries[0].digest


def assert_continues_exactly(episode, frame):
    simulation = Simulation(episode.info.case, Catalogue())
    simulation.restore(episode, frame)
    for later in range(frame + 1, len(episode)):
        simulation.advance(episode.executed.at(later))
    np.testing.assert_array_equal(
        simulation.truth().integration_state, episode.truth.integration_state
    )
    np.testing.assert_array_equal(simulation.truth().held, episode.truth.held)


def test_a_restore_continues_exactly_from_the_first_frame_and_from_mid_grasp(episodes):
    assert any(each.info.case.disturbances for each in episodes[:16])
    for episode in episodes[:16]:
        grasp = episode.info.frames_of("grasp")[0]
        for frame in (0, grasp - 1, grasp + 6):
            assert_continues_exactly(episode, frame)


def test_robosuites_panda_has_the_same_teacher_and_the_same_exact_restore():
    episodes = [making.run(case) for case in making.cases(8, engine="robosuite")]
    assert all(each.info.success for each in episodes)
    assert_continues_exactly(episodes[0], episodes[0].info.frames_of("grasp")[0] + 4)


def test_an_episode_is_the_same_alone_and_after_others(episodes):
    assert digest(making.run(episodes[9].info.case, draw=True)) == digest(episodes[9])


def test_a_thousand_resets_keep_one_drawing_context_and_no_old_scene():
    renderer = renderer_of("osmesa")
    world, cases = SimWorld(Catalogue(), renderer), making.cases(10, image_size=32)
    world.reset({0: cases[0]})
    first, contexts = weakref.ref(world._simulations[0]), set(renderer._contexts)
    for index in range(1000):
        world.reset({0: cases[index % 10]})
    gc.collect()
    assert first() is None
    assert set(renderer._contexts) == contexts


def changed_by_hiding(simulation, geoms, view):
    renderer = renderer_of("osmesa")
    shown, groups = renderer.views(simulation)[view], simulation.model.geom_group.copy()
    simulation.model.geom_group[geoms] = 4
    hidden = renderer.views(simulation)[view]
    simulation.model.geom_group[:] = groups
    return np.abs(shown.astype(int) - hidden).max(axis=-1) > 20


@pytest.mark.parametrize("split", ["train", "test"])
def test_the_arm_the_fingers_and_every_object_are_visible(split):
    for case in making.cases(30, split=split, task=making.PLAIN):
        simulation = Simulation(case, Catalogue())
        model = simulation.model
        for body in simulation.object_bodies:
            assert changed_by_hiding(simulation, model.geom_bodyid == body, "front").sum() >= 10
        assert changed_by_hiding(simulation, model.geom_contype == 1, "front").sum() >= 150
        for finger in ("left", "right"):
            geoms = model.geom_bodyid == model.joint(finger).bodyid
            assert changed_by_hiding(simulation, geoms, "wrist").sum() >= 100


@pytest.mark.parametrize("renderer", ["osmesa", "warp"])
def test_a_point_projected_through_the_stored_calibration_lands_on_its_object(renderer):
    task = making.PLAIN | {"families": ["ball", "cube"], "objects": [1, 1]}
    for case in making.cases(4, task=task, views=3):
        episode = making.run(case, draw=True, renderer=renderer)
        rgb = np.array(case.scene.objects[0].rgb)
        for camera in case.scene.rig.cameras:
            frame = episode.info.frames_of("close")[0] if camera.mount == "tcp" else 0
            point, tcp = episode.truth.object_poses[frame, 0, :3], episode.measured.tcp[frame, 0]
            column, row = project(camera, point, tcp, 96).astype(int)
            pixel = episode.views[camera.name].frames[frame, row, column].astype(float)
            assert np.corrcoef(pixel, rgb)[0, 1] > 0.97


def test_a_reference_picture_shows_the_target_alone():
    for case in making.cases(4, task=making.PLAIN | {"naming": {"reference": 1}}):
        (first,) = SimWorld(Catalogue(), renderer_of("osmesa")).reset({0: case}).values()
        lit = first.reference[first.reference.any(axis=-1)].astype(float)
        assert len(lit) > 300
        rgb = np.array(case.scene.objects[case.target].rgb)
        assert (
            np.percentile(lit @ rgb / np.linalg.norm(lit, axis=1) / np.linalg.norm(rgb), 5) > 0.95
        )


@pytest.mark.parametrize("before", ["pass", "import cv2"])
def test_a_process_that_draws_can_still_load_an_optimiser(before):
    """Mesa and Triton each bring an LLVM, and OpenCV another GL."""
    program = (
        f"{before}; from rollyard.platform.worlds.mujoco.renderer import renderer_of;"
        "renderer_of('osmesa'); import mujoco;"
        "mujoco.MjrContext(mujoco.MjModel.from_xml_string('<mujoco/>'), 50).free();"
        "import torch; torch.optim.Adam([torch.zeros(1)])"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_egl_draws_what_software_rendering_draws(tmp_path):
    """EGL reads several frames back at once, so each must land in its own place."""
    program = (
        "import sys, making, numpy;"
        "from rollyard.platform.worlds.mujoco.renderer import renderer_of;"
        "making.renderer_of = lambda _: renderer_of('egl');"
        "episode = making.run(making.cases(1)[0], draw=True);"
        "numpy.save(sys.argv[1], [view.frames for view in episode.views.values()])"
    )
    variables = os.environ | gl_variables("egl") | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", program, tmp_path / "egl.npy"], env=variables, check=True)

    expected = [view.frames for view in making.run(making.cases(1)[0], draw=True).views.values()]
    errors = np.abs(np.load(tmp_path / "egl.npy").astype(int) - expected).mean(axis=(2, 3, 4))
    assert errors.max() < 0.5


def test_a_cylinder_that_nothing_touches_stays_where_it_is():
    catalogue, (case,) = Catalogue(), making.cases(1, task=making.PLAIN)
    # Left alone and perfectly balanced, this one jumped after 2.4 s.
    puck = {"asset": "puck", "scale": 0.9074628593279327, "mass": 0.03511071334055665}
    puck |= {"friction": 0.9749332847825798, "yaw": 0.2615061657510376}
    objects = (case.scene.objects[0].model_copy(update=puck), *case.scene.objects[1:])
    scene = case.scene.model_copy(update={"objects": objects})
    simulation = Simulation(case.model_copy(update={"scene": scene}), catalogue)
    for _ in range(100):
        simulation.advance(simulation.commanded)

    poses = simulation.truth().object_poses[:, 0]
    assert np.ptp(poses[:, :3], axis=0).max() < 1e-4
    assert np.hypot(*poses[1:, 4:6].T).min() > 1e-12


def test_a_rollout_whose_physics_blew_up_is_no_success(episodes, monkeypatch, tmp_path):
    def advance(self, target):
        if self.frame == 2:
            self.data.qvel[-1] = 1e12
        true(self, target)

    true, case = Simulation.advance, next(x.info.case for x in episodes if x.info.success)
    monkeypatch.chdir(tmp_path)  # MuJoCo writes a log
    monkeypatch.setattr(Simulation, "advance", advance)
    world = SimWorld(Catalogue(), None)
    first = world.reset({0: case})[0]
    world.step({0: [first.commanded] * 4})
    assert world.score([0])[0].outcome == "unstable"
