"""A mirrored example is what the mirrored poses and objects would have given."""

from dataclasses import replace

import networks
import numpy as np
from scipy.spatial.transform import Rotation

from rollyard.models.sys1.hand_frame import HandFrame, yaw_and_tilt
from rollyard.models.sys1.learning.example import examples_of
from rollyard.models.sys1.learning.mirror import mirrored
from rollyard.models.sys1.numbers import grasp_features, number_rows
from rollyard.models.sys1.request import Question, Region, StateBlock, TransitionBlock
from rollyard.platform.core.geometry.camera import project
from rollyard.platform.core.geometry.pose import top_down
from rollyard.platform.core.scene import Gripper
from rollyard.platform.records.record import ObjectTruth
from rollyard.platform.scenes.rigs import sample_rig

MIRROR = np.diag([1.0, -1, 1])


def reflected(pose):
    axes = MIRROR @ Rotation.from_quat(pose[3:], scalar_first=True).as_matrix() @ MIRROR
    return np.r_[MIRROR @ pose[:3], Rotation.from_matrix(axes).as_quat(scalar_first=True)]


def leaning(random):
    pose = top_down(random.uniform(0.1, 0.5, 3), random.uniform(-1, 1))
    turned = Rotation.from_rotvec(random.uniform(-0.5, 0.5, 3)) * Rotation.from_quat(
        pose[3:], scalar_first=True
    )
    return np.r_[pose[:3], turned.as_quat(scalar_first=True)]


def plain_example(shards):
    card, *_ = networks.prepared("sys1", shards)
    example = next(x for x in examples_of(shards[0], card) if x.path is not None)
    prompt = replace(example.with_pixels(shards[0], card), texts=(("task", "Lift the cube."),))
    return card, example, prompt


def test_numbers_paths_and_points_are_those_of_the_reflected_scene(shards):
    (card, example, prompt), random = plain_example(shards), np.random.default_rng(0)
    wrist = sample_rig(random, "train", Gripper(), 0, 2, 128).cameras[0]
    tcp, goal, rounds = leaning(random), leaning(random), random.normal(size=(4, 4, 5)) / 3
    grasp = np.r_[np.add(tcp[:3], (0.03, 0.05, -0.1)), 0.4]

    def made(tcp, goal, rounds, grasp):
        history = [TransitionBlock(*map(tuple, each)) for each in rounds]
        numbers = number_rows(card, StateBlock(tuple(tcp), 0.1, 0.1), 0.1, history, (), ())[0]
        hand, (yaw, tilt) = HandFrame.at(tcp), yaw_and_tilt(goal)
        path = np.r_[hand.from_base(goal[:3]), hand.turn_to(yaw), 1, hand.change_to(tilt)]
        point = 2 * project(wrist, grasp[None, :3], tcp, 1)[0] - 1
        truth = ObjectTruth.model_construct(grasp=tuple(grasp), held=False)
        return numbers, path[None], np.r_[point, point, grasp_features(hand, truth)][None]

    numbers, path, spots = made(tcp, goal, rounds, grasp)
    wanted = made(*map(reflected, (tcp, goal)), rounds * (1, -1, 1, -1, 1), grasp * (1, -1, 1, -1))
    other, seen = mirrored(
        replace(example, path=path, spots=spots), replace(prompt, numbers=numbers)
    )
    for found, each in zip((seen.numbers, other.path, other.spots), wanted, strict=True):
        np.testing.assert_allclose(found, each, atol=1e-5)
    assert np.array_equal(seen.views[0], np.fliplr(prompt.views[0]))


def test_words_of_a_side_are_never_mirrored(shards):
    _, example, prompt = plain_example(shards)
    sided = replace(prompt, texts=(("task", "Lift the leftmost cube."),))
    assert mirrored(example, sided)[1] is sided

    boxes = [Region((0, 0, 0.5, 0.5), "front"), Region((0.5, 0, 1, 0.5), "front")]
    held = Question("Is it held?", ["yes", "no"])
    questions = (Question("Which side?", ["left", "right"]), held, Question("Which?", boxes))
    example = replace(example, answers=[*example.answers[:2], (2, [0]), (2, [1]), (2, [0])])
    other, seen = mirrored(example, replace(prompt, questions=questions))
    assert seen.questions == (held,) and other.answers == [*example.answers[:2], (2, [1])]
