from dataclasses import replace

import making
import numpy as np
import pytest

from rollyard import Decision, EpisodeStore, Plan, Status
from rollyard.platform.core.task import task_of
from rollyard.platform.core.world import Teacher
from rollyard.platform.failures.staged.source import Change, Source
from rollyard.platform.policies.handicap import Handicap
from rollyard.platform.policies.reply import Reply, Trusted, ask_of
from rollyard.platform.records.quality import reproduces
from rollyard.platform.rollout.loop import Lane, roll_out
from rollyard.platform.rollout.rules import Rules
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.worlds.mujoco.world import SimWorld

CASES = making.cases(16, task=making.PLAIN)


def teacher_through(wrap, cases=CASES[:1], **rules):
    world = SimWorld(Catalogue(), None)
    lane = Lane(world, wrap(ask_of(Trusted(Teacher(world)))))
    return roll_out([lane], "p", cases, 4, Rules(**rules))


def taking(seconds):
    return lambda ask: lambda some: lambda: [replace(r, seconds=seconds) for r in ask(some)()]


class Always:
    def __init__(self, decision):
        self.decide = lambda requests: [decision] * len(requests)


def test_a_policy_that_only_ever_says_complete_scores_nothing():
    for case in CASES:
        episode = making.run(case, Always(Decision(Status.COMPLETE)))
        assert (episode.info.outcome, episode.times[-1]) == ("miss", 2)


@pytest.mark.parametrize(
    ("decision", "outcome", "rounds"),
    [
        (Decision(Status.OBSERVE), "timeout", 36),
        (Decision(Status.ESCALATE), "escalated", 1),
        (Decision(Status.EXECUTE, Plan.top_down([(2, 0, 0.2)], 0, 0.1)), "rejected", 3),
        (Decision(Status.EXECUTE, Plan.top_down([(np.nan, 0, 0.2)], 0, 0.1)), "malformed", 0),
        (Decision(Status.EXECUTE), "malformed", 0),
        (Decision("finished"), "malformed", 0),
    ],
)
def test_each_way_to_fail_has_its_outcome(decision, outcome, rounds):
    info = making.run(CASES[0], Always(decision)).info
    assert (info.outcome, len(info.rounds)) == (outcome, rounds)


def test_time_spent_thinking_counts_only_on_the_deployment_track():
    (quick,), (slow,) = teacher_through(taking(0)), teacher_through(taking(3))
    np.testing.assert_array_equal(quick.measured.tcp, slow.measured.tcp)

    (late,) = teacher_through(taking(0.45), track="deployment")
    assert all(r.plan_start == pytest.approx(late.times[r.frame] + 0.45) for r in late.info.rounds)
    assert set(np.diff([each.frame for each in late.info.rounds])) == {5}

    (stale,) = teacher_through(taking(3), track="deployment")
    assert [each.rejection for each in stale.info.rounds] == ["age"] * 3
    assert stale.times[-1] == 9
    (never,) = teacher_through(taking(100), track="deployment")
    assert (never.info.outcome, never.times[-1]) == ("timeout", 14)


def test_a_goal_that_changes_while_the_policy_thinks_voids_its_plan():
    (case,) = making.cases(1, task=making.PLAIN | {"change_share": 1})
    goals = (case.goals[0], case.goals[1].model_copy(update={"time": 0.45}))
    info = making.run(case.model_copy(update={"goals": goals, "delay": 0.1})).info
    assert [each.rejection for each in info.rounds[:3]] == [None, "version", None]
    assert info.success


def test_only_g1_requests_carry_calibration():
    for geometry, expected in (("G0", ()), ("G1", CASES[0].scene.rig.cameras)):
        seen = []
        teacher_through(
            lambda ask, to=seen: lambda some: to.extend(some) or ask(some), geometry=geometry
        )
        assert {request.cameras for request in seen} == {expected}


def test_a_rollout_that_is_given_up_starts_over_and_ends_as_it_would_have():
    def interrupting(ask):
        calls = iter(range(1000))
        return lambda some: (
            (lambda: [Reply(detail="lost")] * len(some)) if next(calls) == 3 else ask(some)
        )

    calm, disturbed = (teacher_through(each, CASES[:6]) for each in (taking(0), interrupting))
    assert [each.info for each in calm] == [each.info for each in disturbed]
    assert [each.conduct.restarts for each in disturbed] == [("lost",)] * 4 + [()] * 2


def test_one_lane_is_with_the_policy_while_the_other_moves():
    waiting, most = set(), []

    def ask(requests):
        waiting.add(requests[0].rollout)
        most.append(len(waiting))
        return lambda: waiting.remove(requests[0].rollout) or [Reply(Decision(Status.COMPLETE))]

    lanes = [Lane(SimWorld(Catalogue(), None), ask) for _ in range(2)]
    assert len(roll_out(lanes, "p", CASES[:6], 1, Rules())) == 6
    assert most == [1, 2, 2, 2, 2, 2]


@pytest.mark.parametrize("sys0", [{"control_rate": 50}, {"replan_steps": 1}, {"replan_steps": 10}])
def test_other_rates_succeed_and_replay_exactly(sys0, tmp_path):
    (episode,) = EpisodeStore(making.store_of(tmp_path, teacher_through(taking(0), sys0=sys0)).root)
    assert episode.info.success and reproduces(episode, Catalogue())

    source = Source(episode, task_of(episode.info.case), Catalogue(), 0.02)
    np.testing.assert_array_equal(source.run(Change()).measured.joints, episode.measured.joints)
    assert source.run(Change(offset=(0, 0, 0.08))).outcome == "miss"
    assert source.run(Change(gripper=np.full(len(episode), 0.1))).measured.gripper.min() > 0.09


@pytest.mark.parametrize(
    "rungs",
    [
        ("bias=0.01", "bias=0.03", "bias=0.07"),
        ("noise=0.002", "noise=0.01", "noise=0.04"),
        ("delay=0.05", "delay=0.45", "delay=0.6"),
    ],
)
def test_handicaps_make_a_ladder(rungs):
    handicaps = [Handicap.split(f"teacher+{rung}")[1] for rung in rungs]
    runs = [
        teacher_through(lambda ask, each=each: each.wrap(ask, True), CASES) for each in handicaps
    ]
    top, middle, bottom = (sum(each.info.success for each in run) for run in runs)
    assert top >= 15 and top > middle > bottom and bottom <= 2


def test_a_plus_in_a_path_is_no_handicap():
    assert Handicap.split("sys1:runs/T+B+G+bias=0.01") == ("sys1:runs/T+B+G", Handicap(bias=0.01))
