"""A hand that does not point down, as `drawer` and `insert` need."""

from dataclasses import replace

import making
import numpy as np
import pytest
import torch
from networks import prepared
from scipy.spatial.transform import Rotation

from rollyard.models.sys1.hand_frame import HandFrame, tilted, yaw_and_tilt
from rollyard.models.sys1.layers.path_readout import Paths
from rollyard.models.sys1.learning.example import examples_of
from rollyard.models.sys1.learning.from_records import request_of
from rollyard.models.sys1.model import Sys1, TypedThinker
from rollyard.models.sys1.prompt import prompt_of
from rollyard.platform.core.geometry.pose import angle_between, top_down
from rollyard.platform.records.builder import EpisodeUnit, build_shard
from rollyard.platform.records.config import RecordConfig
from rollyard.platform.records.shard import Shard
from rollyard.platform.storage.part import Part, write_part


@pytest.fixture(scope="module", params=["drawer", "insert"])
def shard(request, tmp_path_factory):
    (case,) = making.cases(1, task=request.param, image_size=48)
    store = making.store_of(tmp_path_factory.mktemp("episodes"), [making.run(case, draw=True)])
    contents = build_shard([EpisodeUnit(store.root, "", 0, 0)], RecordConfig(refusal_share=0), 48)
    root = tmp_path_factory.mktemp("shards")
    return Shard.read(Part(root, write_part(root, range(1), contents)))


def lean(poses):
    axes = Rotation.from_quat(np.array(poses)[:, 3:], scalar_first=True).apply((0, 0, 1))
    return np.degrees(np.arccos(-axes[:, 2].clip(-1, 1)))


def test_any_attitude_is_a_yaw_and_then_a_tilt():
    turns = Rotation.random(200, rng=0).as_quat(scalar_first=True)
    level = Rotation.from_euler("xy", [(180, 90), (90, 0)], degrees=True).as_quat(scalar_first=True)
    poses = np.pad(np.vstack([turns, level]), ((0, 0), (3, 0)))
    yaws, tilts = yaw_and_tilt(poses)
    np.testing.assert_allclose(np.degrees(np.linalg.norm(tilts, axis=1)), lean(poses), atol=1e-6)
    assert angle_between(tilted(top_down((0, 0, 0), yaws), tilts), poses).max() < 1e-6


def test_the_history_has_the_yaw_of_the_hands_own_frame(shard):
    for record in (each for each in shard.records("T") if each.inputs.history):
        hand = HandFrame.at(
            next(x for x in request_of(shard, record.inputs).context if x.role == "body").tcp
        )
        assert hand.turn_to(record.inputs.history[-1].result[3]) == pytest.approx(0, abs=1e-5)


def test_a_tilt_reads_the_same_at_any_yaw():
    held = Rotation.from_euler("xy", (160, 70), degrees=True)
    turned = (Rotation.from_euler("z", yaw) * held for yaw in (0, 1, -2.5))
    first, *others = (HandFrame.at((0, 0, 0, *x.as_quat(scalar_first=True))).tilt for x in turned)
    np.testing.assert_allclose(others, [first] * 2, atol=1e-9)


def test_a_network_that_gives_its_label_plans_the_teachers_attitudes(shard):
    card, learner, _ = prepared("sys1", [shard])
    model, leans = Sys1(card, TypedThinker(card, learner.network)), []
    pairs = zip(shard.records("T"), examples_of(shard, card), strict=True)
    for record, example in (pair for pair in pairs if pair[0].targets.tcp):
        label = torch.from_numpy(example.path)[None, None, None]
        shift = label[..., :3] / torch.tensor(card.scales["shift"].spread)
        heading = torch.stack([label[..., 3].cos(), label[..., 3].sin()], dim=-1)
        paths = Paths(torch.zeros(1, 1), shift, heading, label[..., 5:], label[..., 4] - 0.5, None)
        with learner.network.path.register_forward_hook(lambda *_, paths=paths: paths):
            reply = model.decide(request_of(shard, record.inputs))

        plan = replace(reply, valid_mask=np.ones_like(reply.valid_mask)).plan
        wanted = np.array(record.targets.tcp)
        np.testing.assert_allclose(plan.tcp[:, :3], wanted[:, :3], atol=1e-6)
        apart = np.degrees(angle_between(plan.tcp, wanted))
        assert (apart < np.where(lean(wanted) < 4, 4.01, 0.01)).all()
        leans += [*lean(plan.tcp)]
    assert max(leans) > 18


def test_a_checkpoint_that_never_learned_a_tilt_reads_none_and_plans_from_above(shard):
    card, learner, _ = prepared("sys1", [shard])
    last = [each for each in shard.records("T") if each.targets.tcp][-1]
    request, without = request_of(shard, last.inputs), card.model_copy(update={"tilts": False})
    assert prompt_of(request, card).numbers[0, 8:].any()
    assert not prompt_of(request, without).numbers[0, 8:].any()

    reply = Sys1(without, TypedThinker(without, learner.network)).decide(request)
    assert lean(replace(reply, valid_mask=np.ones_like(reply.valid_mask)).plan.tcp).max() < 1e-3
