import re

import making
import numpy as np
import pytest

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.geometry.camera import project
from rollyard.platform.scenes.objects.families import SPLITS


@pytest.fixture(scope="module")
def by_split():
    task = {"approach_share": 0.3, "keep_out_share": 0.3}
    return {split: making.cases(300, split=split, task=task) for split in SPLITS}


def satisfying(scene, goal):
    """The objects that the words pick out, found from the text alone."""
    before, after = goal.wording.split("{object}")
    text = re.split(r", coming|\. Approach|, keeping|\. Do not|\.$", goal.instruction)[0]
    phrase = text.removeprefix(before).removesuffix(after).removeprefix("the ")
    objects = list(enumerate(scene.objects))

    if found := re.fullmatch(
        r"\w+ (left|right) of the (.+?) (as the robot sees it|in the front view)", phrase
    ):
        side, anchor, frame = found.groups()
        points = np.array([(*each.position, 0.02) for each in scene.objects])
        columns = (
            -points[:, 1]
            if "robot" in frame
            else project(scene.rig.cameras[1], points, None, 96)[:, 0]
        )
        (own,) = [i for i, each in objects if each.description == anchor]
        return [
            i
            for i, _ in objects
            if (columns[i] - columns[own]) * (1 if side == "right" else -1) > 0
        ]

    word, _, rest = phrase.partition(" ")
    if word in ("larger", "bigger", "smaller", "little"):
        ranked = sorted((each.scale, i) for i, each in objects if each.noun == rest)
        assert len(ranked) == 2
        return [ranked[word in ("larger", "bigger")][1]]
    if rest in ("object", "one", "thing"):
        return [i for i, each in objects if each.colour == word]
    return [i for i, each in objects if phrase in (each.noun, each.description)]


def test_exactly_one_object_satisfies_each_instruction(by_split):
    for case in (case for cases in by_split.values() for case in cases):
        assert len({each.description for each in case.scene.objects}) == len(case.scene.objects)
        for goal in case.goals:
            if goal.naming != "reference":
                assert satisfying(case.scene, goal) == [goal.target], goal.instruction


@pytest.mark.parametrize(
    "aspect",
    [
        lambda case: [each.asset for each in case.scene.objects],
        lambda case: [case.scene.rig.name],
        lambda case: [case.scene.layout],
        lambda case: [goal.wording for goal in case.goals],
    ],
)
def test_splits_share_no_family_rig_layout_or_wording(by_split, aspect):
    seen = [{each for case in cases for each in aspect(case)} for cases in by_split.values()]
    assert sum(map(len, seen)) == len(set().union(*seen))


def test_some_combinations_are_held_out(by_split):
    def combinations(split):
        goals = [case.goals[0] for case in by_split[split]]
        return {(each.naming, bool(each.approach), bool(each.keep_out)) for each in goals}

    assert combinations("test") - combinations("train") == {
        ("relation", False, True),
        ("shape", True, False),
    }


def test_every_kind_of_instruction_and_trouble_occurs(by_split):
    cases = by_split["train"]
    assert len({case.goals[0].naming for case in cases}) == 6
    assert len({trouble.kind for case in cases for trouble in case.disturbances}) == 4
    assert any(len(case.goals) == 2 for case in cases)


def test_everything_that_should_vary_does(by_split):
    def aspects(case):
        scene, first = case.scene, case.scene.objects[0]
        camera = scene.rig.cameras[1]
        return [
            *(value for _, value in scene.look),
            *(camera.T_mount_camera, camera.fovy, scene.rig.gripper),
            *(first.scale, first.mass, first.friction, case.delay),
        ]

    assert all(len(set(each)) >= 4 for each in zip(*map(aspects, by_split["train"]), strict=True))


def test_a_task_is_config():
    task = {
        "objects": [2, 2],
        "families": ["mug", "cube"],
        "naming": {"shape": 1},
        "wordings": ["Hand me {object}!"],
        "lift_height": 0.12,
    }
    for case in making.cases(3, task=making.PLAIN | task):
        assert case.goals[0].instruction in ("Hand me the mug!", "Hand me the cube!")
        episode = making.run(case)
        assert episode.info.success
        assert episode.truth.object_poses[-1, case.target, 2] > 0.13


def test_a_family_of_another_split_is_refused_by_name():
    with pytest.raises(RollyardError, match="Unknown family of this split 'anvil'"):
        making.cases(1, task={"families": ["anvil"]})


def test_a_task_that_no_scene_can_meet_says_so():
    with pytest.raises(RollyardError, match=r"Change task\.objects or task\.scale"):
        making.cases(1, task={"scale": [5, 6]})
