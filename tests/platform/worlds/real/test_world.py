"""The one rollout loop on a twin, whose time runs on while the policy thinks."""

from dataclasses import replace

import numpy as np
import pytest

from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.policy import Rejection
from rollyard.platform.core.task import Truth, task_of
from rollyard.platform.policies.reply import Reply, reply_of
from rollyard.platform.rollout.rules import Rules
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.worlds.real.stops import Cause
from rollyard.platform.worlds.real.world import RealWorld


def run(rig, thinking=0.0, third=lambda reply: reply, sys0=None, **task):
    """The teacher, whose third reply passes through `third`."""
    case = rig.staged(**task)
    world = RealWorld(rig.client, case, task_of(case), "trial")

    class Oracle:
        def truth(self, rollout):
            first, now = world.frames[0].truth, world.frames[-1].truth
            return Truth(case, Catalogue().assets(case.scene), now[0], first[0][:, 2], now[1])

    def ask(requests):
        rig.clock.sleep(thinking)
        reply = reply_of(world.task.teach(requests[0], Oracle().truth(case.id)), thinking)
        return lambda: [third(reply) if len(world.arrivals) == 2 else reply]

    return world, world.run(ask, "teacher", Rules(track="deployment", sys0=sys0 or {}))


def shifted(offset):
    def third(reply):
        plan = reply.decision.plan
        moved = plan.shifted(np.outer(plan.times / plan.times[-1], offset))
        return reply_of(replace(reply.decision, plan=moved), reply.seconds)

    return third


@pytest.mark.parametrize("rate", [10, pytest.param(50, marks=pytest.mark.slow)])
def test_the_teacher_lifts_its_object_and_the_arm_never_waits_for_it(bench, rate):
    rig = bench().armed()
    world, episode = run(rig, thinking=0.25, sys0={"control_rate": rate})
    info, began = episode.info, world.frames[0].observed_at
    assert (info.outcome, info.origin, world.stop) == (Outcome.SUCCESS, "twin", None)

    observed = np.array([each.observed_at - began for each in world.frames])
    assert observed == pytest.approx(episode.times, abs=0.021)
    for each, arrival in zip(info.rounds, world.arrivals, strict=True):
        assert episode.times[each.frame] + 0.24 < arrival - began <= each.plan_start

    # A set-point for the time of thinking has to be at the rig before the reply exists.
    error = np.linalg.norm((episode.measured.tcp - episode.executed.tcp)[:, 0, :3], axis=1)
    assert error.max() < 0.015


def test_a_late_plan_ends_the_trial_with_its_cause(bench):
    rig = bench().armed()
    world, episode = run(rig, third=lambda reply: rig.clock.sleep(3) or reply)
    assert episode.info.outcome is Outcome.STOPPED and world.stop.cause is Cause.LATE_PLAN
    assert episode.conduct.detail.startswith("late plan")
    assert episode.info.rounds[-1].rejection is Rejection.AGE

    observed = world.frames[episode.info.rounds[-1].frame].observed_at
    assert world.stop.at - observed == pytest.approx(1.0, abs=0.04)
    assert rig.trace("moving")[-1]["at"] < observed + 0.5 + 0.3  # Sys0's max_age, and braking


def test_a_plan_that_sys0_passes_is_still_held_to_the_rigs_own_box(bench):
    world, episode = run(bench().armed(), third=shifted((0, 0, 0.38)))
    assert episode.info.outcome is Outcome.STOPPED and world.stop.cause is Cause.OUT_OF_BOUNDS
    assert not any(each.rejection for each in episode.info.rounds)


def test_nan_from_a_policy_stops_the_arm_at_once(bench):
    rig = bench().armed()
    world, episode = run(rig, third=shifted((np.nan, 0, 0)))
    assert episode.info.outcome is Outcome.MALFORMED and "NaN" in episode.conduct.detail
    assert rig.trace("moving")[-1]["at"] < world.frames[-1].observed_at + 0.2


def test_a_restarted_policy_never_begins_again_without_a_reset(bench):
    rig = bench().armed()
    world, episode = run(rig, third=lambda _: Reply(detail="its actor was restarted"))
    assert episode.info.outcome is Outcome.STOPPED and world.stop.cause is Cause.POLICY_RESTARTED
    assert len(episode.info.rounds) == 3


def test_a_dropped_view_is_blank_for_the_policy(bench):
    _, episode = run(bench().armed(), troubles={"view_drops": 1}, time_limit=2.4)
    (trouble,) = episode.info.case.disturbances
    blank = ~episode.views[trouble.views[0]].frames.any(axis=(1, 2, 3))
    assert blank.tolist() == [*map(trouble.covers, episode.times)] and blank.sum() == 8
