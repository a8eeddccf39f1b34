from dataclasses import replace

import numpy as np
import pytest
import torch
from networks import moment, prepared, untrained
from scipy.spatial.transform import Rotation

from rollyard.models.sys1.hand_frame import HandFrame
from rollyard.models.sys1.layers.path_readout import Paths
from rollyard.models.sys1.layers.pointer import cast_rays
from rollyard.models.sys1.learning.example import examples_of
from rollyard.models.sys1.learning.from_records import request_of
from rollyard.models.sys1.model import Sys1, TypedThinker
from rollyard.models.sys1.policy import sys1_request
from rollyard.models.sys1.prompt import prompt_of
from rollyard.platform.core.geometry.camera import project
from rollyard.platform.core.geometry.pose import angle_between
from rollyard.platform.core.world import Teacher
from rollyard.platform.policies.reply import Trusted, ask_of
from rollyard.platform.rollout.loop import Lane, roll_out
from rollyard.platform.rollout.rules import Rules
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.worlds.mujoco.renderer import renderer_of
from rollyard.platform.worlds.mujoco.world import SimWorld


def test_a_network_that_gives_its_label_plans_the_records_path(shards):
    card, learner, _ = prepared("sys1", shards)
    model = Sys1(card, TypedThinker(card, learner.network))
    pairs = zip(shards[0].records("T"), examples_of(shards[0], card), strict=True)
    for record, example in [pair for pair in pairs if pair[1].path is not None][::5]:
        label = torch.from_numpy(example.path)[None, None, None]
        shift = label[..., :3] / torch.tensor(card.scales["shift"].spread)
        heading = torch.stack([label[..., 3].cos(), label[..., 3].sin()], dim=-1)
        paths = Paths(torch.zeros(1, 1), shift, heading, label[..., 5:], label[..., 4] - 0.5, None)
        with learner.network.path.register_forward_hook(lambda *_, paths=paths: paths):
            reply = model.decide(request_of(shards[0], record.inputs))

        plan = replace(reply, valid_mask=np.ones_like(reply.valid_mask)).plan
        wanted = np.array(record.targets.tcp)
        np.testing.assert_allclose(plan.tcp[:, :3], wanted[:, :3], atol=1e-6)
        assert angle_between(plan.tcp, wanted).max() < 0.03
        np.testing.assert_array_equal(plan.gripper, record.targets.gripper)


def test_a_rollout_and_its_records_give_the_model_the_same_prompts(shards, episodes):
    card, world = (
        prepared("sys1", shards, geometry="G1")[0],
        SimWorld(Catalogue(), renderer_of("osmesa")),
    )
    teacher, live = Trusted(Teacher(world)), {}

    def ask(requests):
        asked = sys1_request(requests[0], card, moment(shards).schema)
        live[requests[0].observation.time] = prompt_of(asked, card)
        return ask_of(teacher)(requests)

    roll_out([Lane(world, ask)], "teacher", [episodes[0].info.case], 1, Rules(geometry="G1"))
    records = [r for r in shards[0].records("T") if r.group.episode == episodes[0].info.id]
    assert len(records) > 6
    for record in (x for x in records if not x.pair and x.provenance.verifier != "construction"):
        stored, seen = (
            prompt_of(request_of(shards[0], record.inputs), card),
            live[record.inputs.observed_until],
        )
        np.testing.assert_allclose(stored.numbers, seen.numbers, atol=1e-5)
        np.testing.assert_array_equal(stored.has_numbers, seen.has_numbers)
        np.testing.assert_array_equal(stored.views, seen.views)
        assert stored.texts[-1] == seen.texts[-1]


def test_g2_rays_meet_the_table_where_the_point_was(shards):
    card, request = prepared("sys1", shards, geometry="G2")[0], moment(shards, 2)
    prompt, point = prompt_of(request, card), np.array([0.55, 0.04, 0])
    cameras = [block.camera for block in request.context if block.type == "image" and block.camera]
    seen = torch.tensor(
        np.array([2 * project(c, point, np.array(prompt.tcp), 1) - 1 for c in cameras])
    )

    numbers = torch.from_numpy(prompt.numbers)[None]
    hits = cast_rays(seen.float()[None, :, None], numbers[:, -2:], numbers[:, 0, 2])[1]
    wanted = HandFrame.at(prompt.tcp).from_base(point)[:2] * 10
    np.testing.assert_allclose(hits[0, :, 0], [wanted, wanted], atol=1e-3)


def test_a_pointing_label_lies_on_its_object(shards, episodes):
    scenes = {episode.info.id: episode.info.case.scene for episode in episodes}
    angles = []
    for record in (r for r in shards[0].records("T") if r.inputs.observed_until == 0):
        front = shards[0].views["front"][record.inputs.frame].astype(float)
        for truth, own in zip(
            record.targets.objects, scenes[record.group.episode].objects, strict=True
        ):
            column, row = (np.array(truth.spots[1][:2]) * len(front)).astype(int)
            near = front[row - 1 : row + 2, column - 1 : column + 2].reshape(-1, 3)
            angles.append(
                (near @ own.rgb / np.linalg.norm(near, axis=1)).max() / np.linalg.norm(own.rgb)
            )
    assert np.mean(np.array(angles) > 0.98) > 0.8


def test_the_flange_with_its_tool_is_at_the_tcp(shards):
    reply = untrained(shards).decide(moment(shards))
    reply = replace(reply, valid_mask=np.ones_like(reply.valid_mask))
    tool = Rotation.from_euler("xyz", (0.3, 0.1, 1.0))
    flange = reply.flange_poses([0.01, 0, 0.15, *tool.as_quat(scalar_first=True)])

    turned = Rotation.from_quat(flange[:, 3:], scalar_first=True)
    np.testing.assert_allclose(flange[:, :3] + turned.apply([0.01, 0, 0.15]), reply.plan.tcp[:, :3])
    wanted = Rotation.from_quat(reply.plan.tcp[:, 3:], scalar_first=True)
    assert (turned * tool * wanted.inv()).magnitude() == pytest.approx(np.zeros(8), abs=1e-9)
