from collections import Counter
from itertools import batched

import making
import pytest

from rollyard import EvaluateConfig
from rollyard.actors.environments.environment import Simulator
from rollyard.pipelines.evaluation.run_cases import run_cases
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.rollout.case_list import CaseList
from rollyard.platform.rollout.suite import load_suite
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.objects.families import split_of
from rollyard.platform.scenes.rigs import RIGS
from rollyard.platform.scenes.settings import SceneConfig
from rollyard.platform.tasks.pick.instructions import CARRY_ON, HELD_OUT_COMBINATIONS


@pytest.fixture(scope="module")
def study():
    suite = load_suite("study")
    conditions = tuple(SceneConfig(split=each.split, task=each.task) for each in suite.conditions)
    return CaseList(conditions, "test", "", suite.variants).cases(Catalogue(), range(suite.size))


def test_five_conditions_of_twenty_scenes_in_four_variants(study):
    assert len({case.id for case in study}) == 400
    assert list(Counter(case.task for case in study).values()) == [80] * 5
    assert set(Counter(case.scene_id for case in study).values()) == {4}
    assert len({case.task for case in study[:5]}) == 5


def test_variants_share_a_scene_and_change_the_target_or_the_words(study):
    for base, other, reworded, both in batched(sorted(study, key=lambda c: c.scene_id), 4):
        assert base.scene == other.scene == reworded.scene == both.scene
        assert base.target == reworded.target != other.target == both.target
        assert base.goals[0].instruction != reworded.goals[0].instruction
        assert (base.disturbances, base.delay) == (reworded.disturbances, reworded.delay)


def test_each_condition_holds_out_its_own_thing_and_nothing_else(study):
    for case in study:
        goal = case.goals[0]
        constraint = "approach" if goal.approach else "keep_out" if goal.keep_out else ""
        unseen = {
            "unseen_objects": {split_of(each.asset) for each in case.scene.objects} != {"train"},
            "unseen_instructions": (goal.naming, constraint) in HELD_OUT_COMBINATIONS,
            "unseen_cameras": case.scene.rig.name not in RIGS["train"],
            "history_and_recovery": bool(case.disturbances or case.goals[1:]),
        }
        assert unseen == {name: name == case.task for name in unseen}
        assert (max(case.scene.look.background) > 0.55) == (case.task == "unseen_cameras")
        assert (case.split == "test") == case.task.startswith("unseen")


def test_a_recall_case_keeps_its_target_and_the_teacher_solves_it(study):
    recalls = [case for case in study if case.goals[-1].instruction in CARRY_ON]
    assert recalls and all(case.goals[0].target == case.target for case in recalls)
    assert making.run(recalls[0]).info.success


def test_a_suite_file_needs_distinct_names(tmp_path):
    (tmp_path / "s.yaml").write_text("conditions: [{task: {name: a}}, {task: {name: a}}]")
    with pytest.raises(RollyardError, match="name of its own"):
        load_suite(str(tmp_path / "s.yaml"))


def test_the_real_suite_asks_for_30_unseen_objects_in_3_layouts_and_2_wordings(tmp_path):
    def cases_of(name):
        config = EvaluateConfig(policy="teacher", out=tmp_path, suite=name)
        chosen = run_cases(config, Simulator(), [], [])
        return chosen.cases.cases(Catalogue(), range(chosen.count))

    cases = cases_of("real")
    assert len({(case.scene_id, case.goals[0].instruction) for case in cases}) == 180
    targets = Counter(case.scene.objects[case.target].asset for case in cases)
    assert len(targets) == 30 and {*targets.values()} == {6}
    assert "train" not in map(split_of, targets)

    things = {(each.description, each.scale) for case in cases for each in case.scene.objects}
    assert len(things) == 30
    assert cases_of("pilot") == cases[:60]
    assert {case.scene.objects[case.target].asset for case in cases[:60]} == {*targets}
