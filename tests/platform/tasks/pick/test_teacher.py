import making
import numpy as np
import pytest

from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.policy import Status
from rollyard.platform.skills.motion import Phase
from rollyard.platform.tasks.pick.case import SIDES


def run_all(count, **task):
    return [making.run(case) for case in making.cases(count, task=making.PLAIN | task)]


@pytest.mark.slow
def test_it_succeeds_in_95_percent_of_200_episodes_by_holding_the_object():
    successes = 0
    for case in making.cases(200):
        episode = making.run(case)
        heights = episode.truth.object_poses[:, case.target, 2]
        assert episode.info.success == bool((heights[-21:] - heights[0] >= 0.05).all())
        successes += episode.info.success
    assert successes >= 190


def test_the_fingers_stop_at_the_objects_surface():
    for episode in run_all(4, families=["bar"], naming={"colour": 1}, mass_factor=[0.1, 0.1]):
        target = episode.info.case.scene.objects[episode.info.case.target]
        assert abs(episode.measured.gripper[-1, 0] - 0.028 * target.scale) < 0.003


def test_only_friction_carries_the_object():
    assert not any(each.info.success for each in run_all(3, mass_factor=[400, 400]))


def test_it_goes_through_its_phases_in_order():
    order = [Phase.APPROACH, Phase.ALIGN, Phase.CLOSE, Phase.LIFT, Phase.VERIFY]
    for episode in run_all(10):
        places = [order.index(each.phase) for each in episode.info.rounds]
        assert places == sorted(places) and places[-1] == 4


def test_it_comes_from_the_side_that_it_is_told():
    for episode in run_all(12, approach_share=1, naming={"colour": 1}):
        goal = episode.info.case.goals[0]
        away = episode.measured.tcp[:, 0, :2] - episode.truth.object_poses[0, goal.target, :2]
        last_far = away[np.linalg.norm(away, axis=1) > 0.045][-1]
        assert last_far @ SIDES[goal.approach] > 0.04
        assert episode.info.success


def test_it_goes_round_a_zone_that_it_would_otherwise_cross():
    def nearest(episode, zone):
        return np.linalg.norm(episode.measured.tcp[:, 0, :2] - zone.centre, axis=1).min()

    blocked = 0
    for episode in run_all(40, keep_out_share=1, naming={"colour": 1}):
        case = episode.info.case
        zone = case.goals[0].keep_out
        assert episode.info.success and nearest(episode, zone) > zone.radius

        free = case.model_copy(
            update={"goals": (case.goals[0].model_copy(update={"keep_out": None}),)}
        )
        blocked += nearest(making.run(free), zone) < zone.radius
    assert blocked >= 2


def test_it_follows_a_changed_instruction():
    for episode in run_all(5, change_share=1):
        first, second = episode.info.case.goals
        rise = episode.truth.object_poses[-1, :, 2] - episode.truth.object_poses[0, :, 2]
        assert rise[second.target] > 0.05 and abs(rise[first.target]) < 0.002


def test_it_recovers_from_an_empty_grasp():
    for episode in run_all(6, troubles={"empty_grasp": 1}):
        first, second = episode.info.frames_of("close")
        assert not episode.truth.held[first:second].any()
        assert episode.info.success


def test_it_recovers_when_the_object_moves():
    for episode in run_all(6, troubles={"object_moves": 1}):
        (frame,), target = episode.info.frames_of("trouble"), episode.info.case.target
        positions = episode.truth.object_poses[:, target, :2]
        assert np.linalg.norm(positions[frame] - positions[frame - 1]) == pytest.approx(
            0.05, abs=2e-3
        )
        assert episode.info.success


@pytest.mark.parametrize("task", [{"troubles": {"position_error": 1}}, {"noise": 0.015}])
def test_pushes_change_what_is_executed_but_not_what_was_requested(task):
    for episode in run_all(5, delay=[0, 0], **task):
        index, pushed = next((i, r) for i, r in enumerate(episode.info.rounds) if r.disturbed)
        requested = episode.requested.tcp[8 * index + 3, 0, :3]
        gap = episode.executed.tcp[pushed.frame + 4, 0, :3] - requested
        np.testing.assert_allclose(gap, episode.info.case.disturbances[0].offset, atol=1e-3)
        assert episode.info.success


def test_it_waits_while_every_view_is_out():
    cases = making.cases(12, task=making.PLAIN | {"troubles": {"view_drops": 1}}, image_size=32)
    for count in (1, 2):
        case = next(each for each in cases if len(each.disturbances[0].views) == count)
        episode = making.run(case, draw=True)
        dark = [not frame.any() for frame in episode.views[case.disturbances[0].views[0]].frames]
        assert sum(dark) == 8
        assert any(each.status is Status.OBSERVE for each in episode.info.rounds) == (count == 2)
        assert episode.info.outcome is Outcome.SUCCESS
