"""The checkpoints that ship in the package, on cases of the tests' own stream."""

from dataclasses import replace

import making
import numpy as np
import pytest

import rollyard
from rollyard.models.card import checkpoint_folder
from rollyard.models.sys1.policy import Sys1Policy, _ending_at_the_table
from rollyard.platform.core.policy import Plan
from rollyard.platform.core.scene import FINGER_TIP, Gripper

FOLDER = checkpoint_folder("reference", "sys1")
OPEN = checkpoint_folder("reference-open", "sys1")
TASK = making.PLAIN | {"naming": {"colour": 1, "shape": 1}, "hold_time": 0.4}


@pytest.fixture(scope="module")
def policy():
    return Sys1Policy(FOLDER, Gripper(), "cpu", None)


@pytest.fixture(scope="module")
def open_policy():
    return Sys1Policy(OPEN, Gripper(), "cpu", None)


@pytest.fixture(scope="module")
def openings():
    cases = making.cases(8, task=TASK, image_size=384)
    return [
        (case.scene.objects[case.target].description, making.run(case, draw=True).observation(0))
        for case in cases
    ]


def test_they_are_whole_and_the_references_fit_their_budget():
    assert all(rollyard.verify(rollyard.VerifyConfig(path=each)).ok for each in (FOLDER, OPEN))
    everything = sum(file.stat().st_size for file in FOLDER.parent.rglob("*"))
    assert everything < 40 * 2**20


def test_it_lifts_what_it_is_told_to_and_the_other_object_when_the_words_are_swapped(policy):
    told, swapped = [], []
    for case in making.cases(6, task=TASK, image_size=128):
        told.append(making.run(case, policy, draw=True).info.success)

        goal, other = case.goals[0], case.target - 1
        words = f"Pick up the {case.scene.objects[other].description}."
        misled = case.model_copy(
            update={"goals": (goal.model_copy(update={"instruction": words}),)}
        )
        heights = making.run(misled, policy, draw=True).truth.object_poses[:, other, 2]
        swapped.append(heights[-1] - heights[0] > 0.05)
    assert sum(told) >= 5 and sum(swapped) >= 5


def test_an_overshoot_ends_at_the_table_and_a_wild_plan_is_left_as_it_is():
    heights = FINGER_TIP + np.array([0.05, 0.004, -0.01, -0.1])
    arm = Plan.top_down([(0.5, 0, z) for z in heights], 0.0, 0.1)
    plan = Plan.together([arm, arm.shifted(np.array([0, 0.3, 0]))])
    mended = _ending_at_the_table(plan)
    assert np.allclose(mended.tcp[..., 2].T - FINGER_TIP, [0.05, 0.004, 0.002, -0.1])
    assert np.array_equal(mended.tcp[..., :2], plan.tcp[..., :2])


def test_blank_views_give_observe(policy, episodes):
    now = episodes[0].observation(0)
    blank = replace(now, views={name: np.zeros_like(view) for name, view in now.views.items()})
    request = rollyard.Request("any", "Pick up the cube.", 0, blank, 0)
    assert policy.decide([request])[0].status is rollyard.Status.OBSERVE


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("Pick up the {}.", "execute"),
        ("Grab the {}, and don't drop it.", "execute"),
        ("Don't pick up the {}.", "escalate"),
        ("Pick up the purple cylinder.", "escalate"),
        ("stop", "escalate"),
        ("", "escalate"),
    ],
)
@pytest.mark.parametrize("model", ["policy", "open_policy"])
def test_each_moves_only_when_it_is_asked_to(model, request, openings, words, status):
    requests = [rollyard.Request(name, words.format(name), 0, now, 0) for name, now in openings]
    decisions = request.getfixturevalue(model).decide(requests)
    spare = status == "execute"  # both cards give a few needless refusals in a hundred
    assert sum(each.status != status for each in decisions) <= spare
    assert all((each.plan is None) == (each.status == "escalate") for each in decisions)


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", ["place", "stack", "sweep", "drawer", "insert", "handover", "carry"]
)
def test_it_does_other_tasks_with_one_arm_and_with_two(policy, kind):
    cases = making.cases(4, task={"kind": kind, "hold_time": 0.4}, image_size=128)
    successes = sum(making.run(case, policy, draw=True).info.success for case in cases)
    assert successes >= (1 if kind == "insert" else 3)
