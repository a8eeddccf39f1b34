from dataclasses import replace
from types import SimpleNamespace

import making
import mujoco
import numpy as np
import pytest

from rollyard.platform.core.geometry.pose import top_down
from rollyard.platform.core.policy import Decision, Plan, Rejection, Request, Status
from rollyard.platform.policies.acting import Acting
from rollyard.platform.policies.openpi import native, wire
from rollyard.platform.robots.executors import executor_of
from rollyard.platform.robots.sys0_config import Sys0Config
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.settings import SceneConfig
from rollyard.platform.worlds.mujoco.simulation import Simulation
from rollyard.platform.worlds.mujoco.world import SimWorld


@pytest.fixture(scope="module")
def case():
    return making.cases(1, task={"kind": "handover"})[0]


def submitted(case, *waypoints):
    """Each waypoint is a place for each hand. They are 2 s apart."""
    first = SimWorld(Catalogue(), None).reset({0: case})[0]
    sys0, count = executor_of(case, first, Sys0Config()), len(waypoints)
    poses = top_down(waypoints, np.zeros((count, 2)))
    plan = Plan(2.0 * np.arange(1, count + 1), poses, np.full((count, 2), 0.1))
    return sys0.submit(plan, Request("r", "", 0, first, 0.0)), sys0.advance(20 * count + 8)


def test_each_hand_arrives_where_its_part_of_the_plan_says(case):
    places = [(0.45, 0.35, 0.2), (0.6, -0.12, 0.3)]
    rejection, motion = submitted(case, places)
    simulation = Simulation(case, Catalogue())
    for command in motion:
        simulation.advance(command)
    found = [simulation.data.body(f"{side}_tcp").xpos for side in ("left", "right")]
    assert rejection is None and not simulation.collisions
    np.testing.assert_allclose(found, places, atol=0.002)
    np.testing.assert_array_equal(simulation.measure().tcp[:, :3], found)


def test_hands_that_would_meet_are_stopped_even_between_waypoints(case):
    assert submitted(case, [(0.55, 0.03, 0.2), (0.55, -0.03, 0.2)])[0] == Rejection.COLLISION
    apart = [(0.36, -0.05, 0.2), (0.72, -0.2, 0.2)]
    crossed = [(0.72, 0.2, 0.2), (0.36, 0.05, 0.2)]
    assert submitted(case, apart)[0] is None is submitted(case, crossed)[0]
    before = [(0.4, -0.06, 0.2), (0.7, -0.06, 0.2)]
    assert submitted(case, apart, before[::-1])[0] == Rejection.COLLISION


def test_no_plan_that_sys0_passes_makes_the_arms_touch(case):
    random, verdicts = np.random.default_rng(0), []
    for places in random.uniform((0.4, -0.1, 0.2), (0.65, 0.1, 0.35), (30, 2, 3)):
        rejection, motion = submitted(case, places)
        verdicts.append(rejection)
        simulation = Simulation(case, Catalogue())
        for command in motion[::2]:
            simulation.data.qpos[:18] = np.ravel([(*x.joints, 0.05, 0.05) for x in command.arms])
            mujoco.mj_forward(simulation.model, simulation.data)
            roots = simulation.model.body_rootid[simulation.model.geom_bodyid]
            left, right = (simulation.model.body(f"{x}_tcp").rootid[0] for x in ("left", "right"))
            assert {left, right} not in [{*roots[x]} for x in simulation.data.contact.geom]
    assert {None, Rejection.COLLISION} <= {*verdicts}


def test_only_one_arm_reaches_the_baton_and_only_the_other_the_mat(case):
    baton, mat = (case.scene.objects[each].position for each in case.goals[0].referents)
    for x, y in (baton, mat):
        near, far = (x, y, 0.15), (0.5, -0.3 * np.sign(y), 0.2)
        own, crossed = [near, far][:: int(np.sign(y))], [(0.5, 0.6 * np.sign(y), 0.4), near]
        assert submitted(case, own)[0] is None
        assert submitted(case, crossed[:: int(np.sign(y))])[0] == Rejection.RANGE
    assert baton[1] * mat[1] < 0


def test_a_plan_for_one_hand_is_malformed_and_act_gives_rows_for_two(case):
    one = Decision(Status.EXECUTE, Plan.top_down([(0.5, 0.3, 0.2)], 0, 0.1))
    episode = making.run(case, SimpleNamespace(decide=lambda requests: [one] * len(requests)))
    assert episode.info.outcome == "malformed" and "each of its 2 hands" in episode.conduct.detail

    def act(seen):
        left, right = seen["left_tcp"], seen["right_tcp"]
        return [*left, 0.1, *right, 0.0]

    short = case.model_copy(update={"time_limit": 1.0})
    (episode,) = making.served(Acting(SimpleNamespace(act=act)), [short])
    np.testing.assert_allclose(episode.measured.gripper[-1], (0.1, 0), atol=0.003)


def test_requests_and_plans_cross_the_wire_unchanged(case):
    world = SimWorld(Catalogue(), None)
    request = Request(case.id, "", 0, world.reset({0: case})[0], 0.0, embodiment=case.embodiment)
    back = native.request_from(wire.unpack(wire.pack(native.request_map(request))), "")
    np.testing.assert_array_equal(back.observation.state.tcp, request.observation.state.tcp)

    decision = world.teach(replace(back, rollout=case.id))
    sent = native.decision_map(decision, request.observation.commanded)
    plan = native.decision_from(wire.unpack(wire.pack(sent))).plan
    assert sent["actions"].shape == (8, 16) and plan.tcp.shape == (8, 2, 7)
    np.testing.assert_array_equal(plan.gripper, decision.plan.gripper)


def test_a_built_in_task_keeps_its_number_of_arms():
    with pytest.raises(ValueError, match="Leave `arms` out"):
        SceneConfig(task={"kind": "place", "arms": 2})
