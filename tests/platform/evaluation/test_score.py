from dataclasses import replace

import making
import numpy as np
import pytest

from rollyard import Decision, Plan, Status
from rollyard.platform.core.episode import Outcome
from rollyard.platform.evaluation.comparison import compare
from rollyard.platform.evaluation.rollout_row import row_of
from rollyard.platform.evaluation.score import score_of
from rollyard.platform.tasks.pick.case import PickOutcome

VARIANTS = ("base", "other_target", "reworded", "other_target_reworded")


@pytest.fixture(scope="module")
def teachers():
    return row_of(0, making.run(making.cases(1, task=making.PLAIN)[0]))


def rows_like(row, *scenes):
    """One string for each scene, with a 1 or a 0 for each variant."""
    return [
        replace(
            row,
            case=row.case.model_copy(update={"scene_id": str(scene), "variant": variant}),
            outcome=Outcome.SUCCESS if mark == "1" else PickOutcome.MISS,
        )
        for scene, marks in enumerate(scenes)
        for variant, mark in zip(VARIANTS, marks, strict=False)
    ]


def test_always_taking_one_object_scores_half_and_never_passes_the_paired_test(teachers):
    score = score_of("p", "t", rows_like(teachers, "1010", "0101"), False)
    assert (score.rate, score.measures.paired.value) == (0.5, 0)
    assert score.measures.same_when_reworded.value == 1

    measures = score_of("p", "t", rows_like(teachers, "1100", "1111", "1"), False).measures
    assert (measures.paired.value, measures.same_when_reworded.value) == (0.75, 0.5)


def test_scenes_that_share_one_object_are_little_evidence_about_objects(teachers):
    by_scene, by_object = (
        score_of("p", "t", rows_like(teachers, *"1" * 40), k) for k in (False, True)
    )
    assert by_object.low < 0.3 < 0.9 < by_scene.low


def test_a_retry_is_a_second_closing():
    cases = making.cases(3, task=making.PLAIN | {"troubles": {"empty_grasp": 1}})
    measures = score_of("p", "t", [row_of(0, making.run(each)) for each in cases], False).measures
    assert (measures.first_try, measures.within_one_retry, measures.right_object) == (0, 1, 1)


def test_the_teacher_is_direct_and_a_blunderer_is_not(teachers):
    (x, y), case = teachers.case.scene.objects[teachers.case.target - 1].position, teachers.case

    class Blunderer:
        def decide(self, requests):
            above = requests[0].observation.time < 1.5
            here = requests[0].observation.commanded.tcp[:3]
            path = np.linspace(here, [x, y, 0.2 if above else 0.015], 9)[1:]
            return [Decision(Status.EXECUTE, Plan.top_down(path, 0, 0))]

    blunder = row_of(0, making.run(case.model_copy(update={"time_limit": 5}), Blunderer()))
    assert (
        teachers.measures["first_action"],
        teachers.measures["probing_moves"],
        teachers.collisions,
    ) == (True, 0, 0)
    assert blunder.collisions and not blunder.measures["right_object"]


def test_a_wrong_object_is_not_the_right_one(replays):
    wrong = [each for each in replays if each.info.outcome == "wrong_object"]
    assert wrong and all(row_of(0, each).measures["right_object"] is False for each in wrong)


def test_comparisons_are_corrected_for_their_number(teachers):
    good, close, bad = (rows_like(teachers, *"1" * n, *"0" * (200 - n)) for n in (150, 149, 100))
    near, far, _ = compare({"good": good, "close": close, "bad": bad})
    assert (near.verdict, near.non_inferior) == ("not separated", ["good", "close"])
    assert (far.verdict, far.non_inferior, far.difference) == ("better", ["good"], 0.25)
    assert far.p == pytest.approx(3 * 2 * 0.5**50, rel=1e-9, abs=0)
    assert far.trials_needed["second_non_inferior"] is None
