"""A policy's own failures, each staged so that its cause is known."""

from dataclasses import replace
from types import SimpleNamespace

import making
import numpy as np
import pytest

from rollyard.platform.core.policy import Decision, Status
from rollyard.platform.core.world import Teacher
from rollyard.platform.rollout.diagnosis.labels import failure_of, with_failure
from rollyard.platform.rollout.diagnosis.reading import relation
from rollyard.platform.rollout.loop import roll_out_one
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.worlds.mujoco.world import SimWorld


def spoiled(kind, spoil):
    """`spoil` gets the teacher, and each request."""
    (case,) = making.cases(1, task={"kind": kind, "time_limit": 10})
    world = SimWorld(Catalogue(), None)
    policy = SimpleNamespace(decide=lambda requests: [spoil(Teacher(world), x) for x in requests])
    return roll_out_one(policy, "student", world, case)


def test_directions_are_as_the_robot_sees_them():
    assert relation(np.array([0, 0.031, 0.004]), "it") == "3 cm to the left of it"
    assert (
        relation(np.array([-0.05, -0.02, 0]), "it") == "5 cm short of and 2 cm to the right of it"
    )
    assert relation(np.zeros(3), "it") == "at it"


def test_a_hand_that_aims_aside_is_said_to_close_there():
    def aside(teacher, request):
        now, shift = request.observation, np.array([0, 0.08, 0, 0, 0, 0, 0])
        state, commanded = (replace(x, tcp=x.tcp - shift) for x in (now.state, now.commanded))
        seen = replace(request, observation=replace(now, state=state, commanded=commanded))
        (decision,) = teacher.decide([seen])
        return replace(decision, plan=decision.plan.shifted(shift[:3]))

    info = spoiled("stack", aside).info
    name = info.case.scene.objects[info.case.goals[0].referents[1]].description
    assert info.outcome == "timeout" and info.failure.stage == "reach"
    assert info.failure.explanation.startswith("The gripper closed 8 cm to the left of")
    assert info.failure.explanation.endswith(f"the {name}.")
    assert 0 <= info.failure.frame - info.frames_of("close")[0] <= 5


def test_a_miss_that_was_made_up_for_is_not_the_failure():
    def clumsy(teacher, request):
        time, (decision,) = request.observation.time, teacher.decide([request])
        if decision.phase == "carry":
            return Decision(Status.ESCALATE)
        if time < 0.7:
            return replace(decision, plan=replace(decision.plan, gripper=0 * decision.plan.gripper))
        return decision

    episode = spoiled("place", clumsy)
    failure = episode.info.failure
    assert len(episode.info.frames_of("close")) == 2
    assert (failure.stage, failure.frame) == ("move", pytest.approx(len(episode) - 1, abs=1))
    assert "cut short (escalated)" in failure.explanation


def test_a_policy_that_never_says_complete_is_told_so():
    def silent(teacher, request):
        (decision,) = teacher.decide([request])
        return Decision(Status.OBSERVE) if decision.status == Status.COMPLETE else decision

    assert "had not said that it was done" in spoiled("drawer", silent).info.failure.explanation


@pytest.mark.parametrize("kind", ["pick", "sweep", "carry"])
def test_an_episode_with_no_stored_label_is_read_alike(kind):
    episode = spoiled(kind, lambda *_: Decision(Status.COMPLETE))
    assert episode.info.failure.time < 0.5 and episode.info.failure.stage == "reach"
    assert failure_of(with_failure(episode, None)) == episode.info.failure


def test_a_success_has_none():
    assert failure_of(making.run(making.cases(1)[0])) is None
