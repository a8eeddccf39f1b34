import colorsys
import gc
import os
import subprocess
import sys
import weakref
from itertools import combinations

import making
import mujoco
import numpy as np
import pytest

from rollyard.actors.environments.environment import Simulator
from rollyard.actors.environments.learned import Learned
from rollyard.models.card import checkpoint_folder, read_card
from rollyard.pipelines.evaluation.evaluate import EvaluateConfig
from rollyard.pipelines.evaluation.run_cases import run_cases
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.geometry.camera import project
from rollyard.platform.core.plugins import task_names
from rollyard.platform.records.build_plan import plan_build
from rollyard.platform.records.config import RecordConfig, Selection
from rollyard.platform.records.coverage import Coverage
from rollyard.platform.rollout.case_list import CaseList
from rollyard.platform.scenes.looks.model import compile_dressed
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.settings import SceneConfig
from rollyard.platform.storage.episodes import EpisodeStore
from rollyard.platform.worlds.mujoco.render_backend import gl_variables
from rollyard.platform.worlds.mujoco.renderer import renderer_of
from rollyard.platform.worlds.mujoco.simulation import Simulation


def cases(count, look="realistic", **scene):
    return CaseList((SceneConfig(look=look, **scene),), "test").cases(Catalogue(), range(count))


def views(case):
    return renderer_of("osmesa").views(Simulation(case, Catalogue()))


def redressed(case, **changes):
    dressing = case.scene.dressing.model_copy(update=changes)
    return case.model_copy(update={"scene": case.scene.model_copy(update={"dressing": dressing})})


def clutter_of(model, case):
    """Which geoms are of the props, whose bodies come last."""
    return model.geom_bodyid >= model.nbody - len(case.scene.dressing.clutter)


def test_the_look_changes_no_physics():
    first, second = (making.run(cases(1, look)[0]) for look in ("plain", "realistic"))
    np.testing.assert_array_equal(first.truth.integration_state, second.truth.integration_state)
    assert first.info.outcome == second.info.outcome and first.info.id != second.info.id


@pytest.mark.parametrize("task", task_names())
def test_a_task_has_the_same_case_in_both_looks_and_its_arms_stay_clear_of_the_clutter(task):
    (plain,), (case,) = cases(1, "plain", task=task), cases(1, task=task)
    assert case.model_dump(exclude={"scene": {"dressing"}}) == plain.model_dump()

    model, simulation = compile_dressed(case.scene, Catalogue()), Simulation(case, Catalogue())
    data, props = mujoco.MjData(model), np.flatnonzero(clutter_of(model, case))
    moving = np.flatnonzero(model.body_weldid[model.geom_bodyid] * model.geom_contype)
    assert len(props)
    for state in making.run(case).truth.integration_state[::25]:
        simulation.show(state)
        data.qpos = simulation.data.qpos
        mujoco.mj_kinematics(model, data)
        gaps = [mujoco.mj_geomDistance(model, data, a, b, 0.1, None) for a in moving for b in props]
        assert min(gaps) > 0.03


def test_no_ray_from_a_camera_to_the_objects_meets_clutter():
    hit = np.zeros(1, np.int32)
    for case in cases(4, views=3, split="test") + cases(4, views=3):
        model = compile_dressed(case.scene, Catalogue())
        model.geom_group[:] = clutter_of(model, case)
        mujoco.mj_forward(model, data := mujoco.MjData(model))
        only = np.array([0, 1, 0, 0, 0, 0], np.uint8)
        for eye in data.cam_xpos:
            for each in case.scene.objects:
                ray = (*each.position, 0) - eye
                assert not 0 <= mujoco.mj_ray(model, data, eye, ray, only, True, -1, hit) <= 1


def test_a_colour_that_a_prop_might_have_leaves_the_table_bare():
    colours = {"grey": (0.5, 0.5, 0.5), "black": (0.05, 0.05, 0.05)}
    assert not any(x.scene.dressing.clutter for x in cases(3, task={"colours": colours}))


def test_splits_share_no_table_floor_or_prop():
    def stock(split):
        dressings = [each.scene.dressing for each in cases(20, split=split)]
        return {x.kind for each in dressings for x in (each.table, each.floor, *each.clutter)}

    for one, other in combinations(map(stock, ("train", "dev", "test")), 2):
        assert len(one) > 4 and one.isdisjoint(other)


def test_a_projected_point_lands_on_its_object_whose_colour_is_the_named_one():
    task = making.PLAIN | {"families": ["ball", "cube"], "objects": [1, 1]}
    hues = {name: colorsys.rgb_to_hsv(*x)[0] for name, x in SceneConfig().task.colours.items()}
    for case in cases(16, task=task):
        simulation, camera = Simulation(case, Catalogue()), case.scene.rig.cameras[1]
        image = renderer_of("osmesa").views(simulation)["front"]
        column, row = project(camera, simulation.object_poses[0, :3], None, 96).astype(int)
        hue, saturation, value = colorsys.rgb_to_hsv(*image[row, column] / 255)
        nearest = min(hues, key=lambda name: abs((hues[name] - hue + 0.5) % 1 - 0.5))
        assert nearest == case.scene.objects[0].colour and saturation > 0.35 and value > 0.25


def test_a_lamp_casts_a_shadow():
    (case,) = cases(1)
    lamps = tuple(x.model_copy(update={"casts_shadows": False}) for x in case.scene.dressing.lamps)
    darker = views(redressed(case, lamps=lamps))["front"].astype(int) - views(case)["front"]
    assert 0.01 < (darker.mean(axis=2) > 10).mean() < 0.5


def test_scenes_share_a_context_without_sharing_a_pixel_or_outliving_their_simulation():
    renderer, (first, *others) = renderer_of("osmesa"), cases(4)
    simulation = Simulation(first, Catalogue())
    before, contexts = renderer.views(simulation), set(renderer._contexts)
    assert {x.scene.dressing.table for x in others} - {first.scene.dressing.table}
    for case in others:
        views(case)
    np.testing.assert_equal(renderer.views(simulation), before)
    assert set(renderer._contexts) == contexts

    stand_in = weakref.ref(renderer._stand_ins[simulation])
    del simulation
    gc.collect()
    assert stand_in() is None


def test_another_process_draws_the_same_through_egl(tmp_path):
    (tmp_path / "case.json").write_text((case := cases(3)[2]).model_dump_json())
    program = (
        "import numpy;"
        "from rollyard.platform.scenes.objects.catalogue import Catalogue;"
        "from rollyard.platform.tasks.pick.case import PickCase;"
        "from rollyard.platform.worlds.mujoco.renderer import renderer_of;"
        "from rollyard.platform.worlds.mujoco.simulation import Simulation;"
        "case = PickCase.model_validate_json(open('case.json').read());"
        "numpy.save('egl', [*renderer_of('egl').views(Simulation(case, Catalogue())).values()])"
    )
    variables = os.environ | gl_variables("egl") | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", program], env=variables, cwd=tmp_path, check=True)
    errors = np.load(tmp_path / "egl.npy").astype(int) - [*views(case).values()]
    assert np.abs(errors).mean() < 2


def test_a_store_keeps_the_look_and_build_keeps_both_looks_of_a_case(tmp_path):
    def filmed(look):
        (case,) = cases(1, look, image_size=32)
        return making.run(case.model_copy(update={"time_limit": 0.4, "hold_time": 0}), draw=True)

    store = making.store_of(tmp_path, [filmed("plain"), filmed("realistic")])
    plan = plan_build([store], Selection(), RecordConfig(), [])
    assert (plan.episodes, plan.looks) == (2, ("plain", "realistic"))

    plain, stored = EpisodeStore(tmp_path)
    simulation = Simulation(stored.info.case, Catalogue())
    simulation.show(stored.truth.integration_state[-1])
    for name, image in renderer_of("osmesa").views(simulation).items():
        np.testing.assert_array_equal(image, stored.views[name].frames[-1])
    assert Coverage.of(plain.info.case).lacks(stored.info.case)


def chosen(trained, world=None, **settings):
    card = read_card(checkpoint_folder("reference", "sys1"))
    cards = [
        card.model_copy(update={"data": card.data.model_copy(update={"looks": x})}) for x in trained
    ]
    config = EvaluateConfig(policy="teacher", out="unused", **settings)
    return run_cases(config, world or Simulator(), cards, cards).cases.cases(Catalogue(), range(1))[
        0
    ]


def test_evaluate_takes_the_look_of_its_checkpoints_and_keeps_the_cases():
    plain, realistic = chosen([("plain",)]), chosen([("realistic",), ("plain", "realistic")])
    assert (plain.look, realistic.look, plain.id) == ("plain", "realistic", realistic.id)
    assert chosen([("realistic",)], look="plain") == plain
    with pytest.raises(RollyardError, match="Choose with --look"):
        chosen([("plain",), ("realistic",)])


def test_a_world_model_refuses_a_look_that_it_has_not_seen():
    with pytest.raises(RollyardError, match="has not seen the realistic look"):
        chosen([], Learned(checkpoint_folder("reference", "world")), look="realistic")
