"""The compact model that reads no calibration."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from networks import checkpoint, loss_of, prepared
from pydantic import ValidationError

from rollyard.models.clip_pool import clip_pools
from rollyard.models.judge.examples import verdicts_of
from rollyard.models.vision import stacked_views, views_on
from rollyard.models.world.backbones.interface import Sources
from rollyard.models.world.backbones.painter import to_frames, to_patches
from rollyard.models.world.config import WorldConfig
from rollyard.models.world.context import Rollout
from rollyard.models.world.imagination import Imagination
from rollyard.models.world.own_numbers import action_gaps


def wrist_video(imagination, episode, case, first):
    rollout = Rollout(case, "Lift it", [first])
    imagination.advance([rollout], [[episode.executed.at(frame) for frame in range(1, 9)]])
    return np.array([each.views["wrist"] for each in rollout.seen])


@pytest.mark.parametrize(
    ("settings", "reads"), [({"channels": 8}, False), ({"guided": True}, True)]
)
def test_only_a_guided_model_reads_the_calibration(
    shards, episodes, settings, reads, tmp_path, monkeypatch
):
    card, learner, _ = prepared("world", shards, **settings)
    imagination, episode = Imagination(checkpoint(card, learner, tmp_path)), episodes[0]
    given = imagination, episode, episode.info.case, episode.observation(0)
    calibrated = wrist_video(*given)
    monkeypatch.setattr(type(episode.info.case), "calibration", property(lambda _: ()))
    assert np.array_equal(calibrated, wrist_video(*given)) != reads


def test_a_view_is_drawn_from_what_the_other_saw(shards, episodes, tmp_path):
    card, learner, _ = prepared("world", shards, channels=8)
    imagination, episode = Imagination(checkpoint(card, learner, tmp_path)), episodes[0]
    first = episode.observation(0)
    other = replace(first, views={**first.views, "front": 255 - first.views["front"]})
    plain, changed = (
        wrist_video(imagination, episode, episode.info.case, x) for x in (first, other)
    )
    assert np.array_equal(plain[0], changed[0]) and not np.array_equal(plain[1], changed[1])


@pytest.mark.parametrize(("source", "before"), [(0, 0), (1, 3)], ids=["last", "first"])
@torch.no_grad()
def test_a_frame_slides_to_where_the_survey_puts_it(shards, source, before):
    _, learner, _ = prepared("world", shards, channels=8)
    backbone = learner.world.network.backbone
    painter, patch = backbone.painter, backbone.stride
    for layer in (painter.motion, painter.outputs):
        layer.weight.zero_(), layer.bias.zero_()
    painter.outputs.bias.view(4, 8, -1)[:, source] = 30
    homographies = torch.eye(3).repeat(1, 1, 1, 4, 1, 1)
    homographies[..., 0, 2] = torch.tensor([4, 7, 0, 3]) * 2 / 48  # pixels along x

    frames = torch.rand(2, 1, 1, 4, 48, 48, 3, generator=torch.Generator().manual_seed(0))
    (last, first), side = to_patches(frames, patch), 48 // patch
    sources = Sources(first, last, (), torch.zeros(1, 1, backbone.width), homographies)
    drawn = to_frames(painter(torch.zeros(1, 1, 1, side, side, backbone.width), sources), patch)
    for shift, frame in enumerate(drawn[0, 0, 0], start=1 + before):
        np.testing.assert_allclose(
            frame[:, :-shift], frames[source, 0, 0, -1, :, shift:], atol=1e-3
        )


def test_what_only_its_memory_saw_comes_back_as_in_training(shards, episodes, tmp_path):
    card, learner, batch = prepared("world", shards, channels=8, memory=1, learning={"chunks": 3})
    outputs, batch, remembered = learner.world.network.backbone.painter.outputs, batch(4), []
    with torch.no_grad():
        outputs.weight.zero_()
        outputs.bias.view(4, 9, -1)[:, 4] = 30  # only the frame of two chunks before the last

    episode = episodes[0]
    rollout = Rollout(episode.info.case, "Lift it", [*map(episode.observation, range(13))])
    Imagination(checkpoint(card, learner, tmp_path)).advance(
        [rollout], [[episode.executed.at(12)] * 16]
    )
    wrist = np.array([each.views["wrist"] for each in rollout.seen])
    np.testing.assert_array_equal(wrist[16::4], episode.views["wrist"].frames[[4, 8, 12, 4]])

    def visit(past, clean):
        remembered.append(past.sources.earlier[:, 0])
        return clean

    learner.world(learner.world.encode(batch), batch, visit)
    assert remembered[1].equal(batch.frames[:, 1]) and remembered[2].equal(batch.frames[:, 5])


def test_drawn_frames_stay_on_the_device_for_the_judge_and_travel_as_plain_arrays(
    shards, episodes, tmp_path
):
    card, learner, _ = prepared("world", shards, channels=8)
    rollout = Rollout(episodes[0].info.case, "Lift it", [episodes[0].observation(0)])
    Imagination(checkpoint(card, learner, tmp_path)).advance(
        [rollout], [[episodes[0].executed.at(1)] * 6]
    )
    drawn, sent = stacked_views(rollout.seen), pickle.dumps(rollout.seen)
    assert b"torch" not in sent and np.array_equal(stacked_views(pickle.loads(sent)), drawn)

    for each in rollout.seen[1:]:
        each.views.clear()  # the host's copies
    np.testing.assert_array_equal(views_on(torch.device("cpu"), rollout.seen), drawn)


def test_it_learns_in_bf16(shards):
    _, learner, batch = prepared("world", shards, channels=8)
    loss = loss_of(learner.to(torch.bfloat16).train()(batch(2)))
    loss.backward()
    assert loss.isfinite() and learner.world.network.backbone.painter.motion.weight.grad.any()


def test_the_gap_is_the_action_less_the_state_where_their_sizes_agree(episodes):
    track = episodes[0].measured.taken(np.arange(2))
    states = replace(track, vector=np.array([[222.0, 97], [222, 97]]))
    places = replace(track, vector=np.array([[233.0, 71], [229, 83]]))
    np.testing.assert_array_equal(action_gaps(places, states), [[11, -26], [7, -14]])
    assert action_gaps(replace(track, vector=np.ones((2, 3))), states).shape == (2, 0)


@pytest.mark.parametrize(
    "settings",
    [
        {"channels": 8, "guided": True},
        {"channels": 8, "backbone": "wan", "weights": "wan"},
    ],
    ids=str,
)
def test_settings_that_would_be_ignored_are_refused(settings):
    with pytest.raises(ValidationError, match="compact `backbone`"):
        WorldConfig(**settings)


@pytest.mark.parametrize("setting", [{"memory": 1}, {"rigid": [[1, 2, 3]]}], ids=str)
@pytest.mark.parametrize("rest", [{}, {"channels": 8, "views": "tiling"}], ids=str)
def test_a_memory_and_rigid_parts_need_convolutions_on_single_views(setting, rest):
    with pytest.raises(ValidationError, match="need `channels`"):
        WorldConfig(**setting, **rest)


@pytest.mark.parametrize(("error", "ratio"), [((1, 1, 1), 1), ((1, -1, 0), 3)], ids=["grey", "hue"])
def test_a_hue_weight_adds_to_errors_of_hue_alone(shards, error, ratio):
    def cost(weight):
        _, learner, _ = prepared("world", shards, learning={"hue_weight": weight})
        backbone, true = learner.world.network.backbone, torch.zeros(1, 1, 1, 4, 48, 48, 3)
        drawn, true = (to_patches(x, backbone.stride) for x in (true + torch.tensor(error), true))
        return backbone.error(drawn, true, torch.ones(1), true[:, 0]).item()

    assert cost(2) == pytest.approx(ratio * cost(0))


def test_a_rare_weight_makes_a_small_thing_count_by_its_share_of_its_own_view(shards):
    """One red fills a speck of the first view and half of the second. The rest is shaded grey."""
    true = torch.linspace(-1, 1, 48).view(48, 1, 1).repeat(1, 1, 2, 4, 1, 48, 3)
    true[:, :, 0, :, :3, :4] = true[:, :, 1, :, :24] = torch.tensor([0.8, -0.6, -0.6])

    def gain(view, row):
        drawn, costs = true.clone(), []
        drawn[:, :, view, :, row, 0] += 0.1
        for weight in (0, 10):
            _, learner, _ = prepared("world", shards, learning={"rare_weight": weight})
            backbone = learner.world.network.backbone
            ours, theirs = (to_patches(x, backbone.stride) for x in (drawn, true))
            costs.append(backbone.error(ours, theirs, torch.ones(1), theirs[:, 0]).item())
        return costs[1] / costs[0]

    speck = 12 / 48**2
    for place, share in (((0, 0), speck), ((1, 0), 0.5), ((0, 40), 1 - speck)):
        assert gain(*place) == pytest.approx(1 + 10 * 0.01 / (0.01 + share), rel=1e-4)


@pytest.mark.parametrize("steers", [False, True])
def test_the_judge_learns_from_drawn_frames_and_steers_them_only_if_asked(shards, steers):
    learning = {"judge_steers" if steers else "judges_own": True}
    _, learner, batch = prepared("world", shards, channels=8, learning=learning)
    batch, read, logits = batch(4), [], learner.judge.logits
    learner.judge.logits = lambda views, target: read.append(views) or logits(views, target)
    outputs = learner.world.network.backbone.painter.outputs
    with torch.no_grad():
        outputs.weight.zero_()
        outputs.bias.view(4, 8, -1)[:, 3] = 30  # only the episode's first frame
    learner(batch)["judge_on_own"].total.backward()

    firsts = batch.frames[:, 0].repeat_interleave(3, dim=0)
    torch.testing.assert_close(read[0], firsts.float(), atol=0.5, rtol=0)
    assert learner.judge.head[0].weight.grad.any()
    gradients = [each.grad for each in learner.world.parameters() if each.grad is not None]
    if steers:
        assert any(each.any() for each in gradients)
    else:
        assert not gradients


def test_the_verdicts_of_drawn_frames_are_those_of_the_true_ones(shards):
    (pool,) = clip_pools(shards)
    verdicts = verdicts_of(pool, np.arange(len(pool.clips)), 3, np.zeros((len(pool.clips), 2)))
    rows = [at + np.array(x.future[3::4]) for x, at in zip(pool.clips, pool.offsets, strict=True)]
    heights, is_up = pool.tracks[0].tcp[rows, 0, 2], verdicts.up[..., 0].numpy()
    assert 0 < is_up.mean() < 1 and heights[is_up].min() > 0.05
    changes = np.diff(is_up.astype(int))
    assert (changes > 0).any() and (np.diff(heights)[changes > 0] > 0).all()
