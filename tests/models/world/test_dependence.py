"""What each output may depend on, shown by changing the inputs."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from networks import checkpoint, loss_of, prepared
from scipy.stats import kstest

from rollyard.models.world.chunks import Chunks
from rollyard.models.world.context import Rollout
from rollyard.models.world.flow import noised
from rollyard.models.world.imagination import Imagination, _noise
from rollyard.models.world.state import lag_features, track_from_lag
from rollyard.platform.records.clips import clip_text

SWITCHES = [
    {"views": "time"},
    {"views": "tiling"},
    {"actions": "tokens"},
    {"controls": "absolute"},
    {"context": 2},
    {"channels": 8},
    {"channels": 8, "memory": 1},
    {"channels": 8, "views": "tiling", "actions": "tokens"},
    {"guided": True},
    {"guided": True, "views": "tiling"},
]


def changed(chunks, field, index):
    values = getattr(chunks, field).clone()
    values[:, index] += 0.5
    return replace(chunks, **{field: values})


@torch.no_grad()
def predictions(learner, clip, batch, noisy, stride=1):
    """For each stride of the clip's future, from fixed noisy inputs."""
    found = []

    def visit(past, clean):
        own = noisy[len(found) * stride : (len(found) + 1) * stride]
        levels = torch.full((2, len(batch.texts)), 0.5)
        found.append(learner.world.network(past, clean.holding(own.video, own.lag), levels))
        return clean

    learner.world(clip, batch, visit, stride)
    return found


def setting(shards, **settings):
    _, learner, batch = prepared("world", shards, **settings)
    batch = batch(2)
    clip = learner.world.encode(batch)
    return learner, clip, batch, noised(clip[-3:], torch.ones(2, 2))


@pytest.mark.parametrize("stride", [1, 3], ids=["causal", "bidirectional"])
def test_video_never_reads_the_noisy_state_and_state_reads_video(shards, video_backbone, stride):
    learner, clip, batch, noisy = setting(shards, **video_backbone)
    plain, other_state, other_video = (
        predictions(learner, clip, batch, each, stride)[0]
        for each in (noisy, changed(noisy, "lag", 0), changed(noisy, "video", 0))
    )
    assert torch.equal(plain.video, other_state.video)
    assert not torch.equal(plain.lag, other_state.lag)
    assert not torch.equal(plain.lag, other_video.lag)


def test_a_chunk_reads_the_past_and_its_actions_but_not_its_target_or_the_future(
    shards, video_backbone
):
    learner, clip, batch, noisy = setting(shards, **video_backbone)
    plain = predictions(learner, clip, batch, noisy)

    def moved(clip=clip, batch=batch):
        pairs = zip(plain, predictions(learner, clip, batch, noisy), strict=True)
        return [not (a.video.equal(b.video) and a.lag.equal(b.lag)) for a, b in pairs]

    for field in ("video", "lag"):
        assert moved(changed(clip, field, -2)) == [False, False, True]
    surveys = "channels" in video_backbone
    assert moved(changed(clip, "setpoint", -2)) == [False, surveys, True]
    assert moved(changed(clip, "controls", -2)) == [False, True, True]
    assert moved(batch=replace(batch, texts=("Something else",) * 2)) == [True] * 3


def test_in_the_bidirectional_stage_a_chunk_reads_later_noisy_ones(shards):
    learner, clip, batch, noisy = setting(shards)
    plain, other = (
        predictions(learner, clip, batch, each, 3)[0]
        for each in (noisy, changed(noisy, "video", 2))
    )
    assert not torch.equal(plain.video[:, 0], other.video[:, 0])


def begun(episodes):
    return [
        Rollout(each.info.case, clip_text(each.info.case, "simulated"), [each.observation(0)])
        for each in episodes
    ]


def rolled_out(imagination, episodes, frames=13):
    rollouts = begun(episodes)
    for start in range(1, frames, 4):
        plans = [[each.executed.at(start + k) for k in range(4)] for each in episodes]
        imagination.advance(rollouts, plans)
    video = np.array([[x.views["wrist"] for x in each.seen] for each in rollouts], float)
    return video, np.array([[x.state.knot for x in each.seen] for each in rollouts])


def assert_same(one, other):
    assert np.abs(one[0] - other[0]).max() <= 2 and np.abs(one[0] - other[0]).mean() < 0.05
    np.testing.assert_allclose(one[1], other[1], atol=1e-4)


def test_cached_equals_uncached_in_any_batch(shards, episodes, video_backbone, tmp_path):
    card, learner, _ = prepared("world", shards, context=2, sampling_steps=2, **video_backbone)
    imagination = Imagination(checkpoint(card, learner, tmp_path))
    cached = rolled_out(imagination, episodes[:2])
    assert np.abs(cached[0][:, -1] - cached[0][:, 0]).mean() > 1

    assert_same([each[1:] for each in cached], rolled_out(imagination, episodes[1:2]))
    imagination.cached = False
    assert_same(cached, rolled_out(imagination, episodes[:2]))


@pytest.mark.parametrize("guided", [False, True])
def test_the_cache_follows_rollouts_that_pause_and_move_by_parts_of_chunks(
    shards, episodes, guided, tmp_path
):
    card, learner, _ = prepared("world", shards, context=2, guided=guided)
    imagination, found = Imagination(checkpoint(card, learner, tmp_path)), []
    rounds = [(4, 4, 4), (4, 0, 4), (2, 4, 8), (4, 4, 1), (0, 3, 4), (7, 4, 4)]
    for imagination.cached in (True, False):
        rollouts = begun(episodes[:3])
        for counts in rounds:
            plans = [
                [episode.executed.at(len(rollout.seen) + k) for k in range(count)]
                for episode, rollout, count in zip(episodes[:3], rollouts, counts, strict=True)
            ]
            imagination.advance(rollouts, plans)
        assert [len(each.seen) for each in rollouts] == [22, 20, 26]
        assert all(len(each.cache) <= 4 for each in rollouts)
        seen = [x for each in rollouts for x in each.seen]
        video = np.array([x.views["wrist"] for x in seen], float)
        found.append((video, np.array([x.state.knot for x in seen])))
    assert_same(*found)


def test_noise_is_standard_and_differs_with_the_case_and_the_time(episodes):
    now, later = begun(episodes[:2]), begun(episodes[:1])
    later[0].seen *= 2
    like = torch.zeros(3, 1, 4, 5000)
    noise = _noise([*now, *later], Chunks(like, like, like, like))
    rows = torch.cat([noise.video, noise.lag]).flatten(1)
    np.testing.assert_allclose(torch.cov(rows), np.eye(6), atol=0.04)
    assert kstest(rows.flatten(), "norm").pvalue > 0.01


@pytest.mark.parametrize(("cached", "passes"), [(True, 1 + 3), (False, 3 * 8 * 2)])
def test_each_chunk_of_context_is_read_once_or_once_a_step(
    shards, episodes, cached, passes, tmp_path, monkeypatch
):
    card, learner, _ = prepared("world", shards, sampling_steps=8)
    imagination = Imagination(checkpoint(card, learner, tmp_path))
    imagination.cached, network = cached, imagination._network
    monkeypatch.setattr(network, "remember", Mock(wraps=network.remember))
    rolled_out(imagination, episodes[:2])
    assert network.remember.call_count == passes


@pytest.mark.parametrize("switch", [{}, *SWITCHES], ids=str)
@torch.no_grad()
def test_a_rollout_computes_what_training_does(shards, episodes, switch, tmp_path):
    robot = replace(shards[0])
    clip = robot.__dict__["clips"] = [shards[0].clips[3]]
    card, learner, batch = prepared("world", [robot], **switch)
    network, batch, found = learner.world.network, batch(1), []
    network.backbone.noise_gain.zero_()  # so that pure noise, which differs, has no effect

    def visit(past, clean):
        found.append(network(past, clean, torch.ones(2, 1)))
        return clean

    learner.world(learner.world.encode(batch), batch, visit)
    trained = network.decode(found[0].video, batch.frames[:, 0])[0, :, 1].numpy()

    episode = episodes[0]
    rollout = Rollout(episode.info.case, clip[0].text, [*map(episode.observation, range(13))])
    plan = [episode.executed.at(frame) for frame in range(13, 17)]
    Imagination(checkpoint(card, learner, tmp_path)).advance([rollout], [plan])
    made = np.array([each.views["wrist"] for each in rollout.seen[13:]], float)
    assert np.abs(made - trained).max() <= 1


@pytest.mark.parametrize("switch", SWITCHES, ids=str)
def test_each_switch_changes_the_model(shards, switch):
    losses = []
    for settings in ({}, switch):
        _, learner, batch = prepared("world", shards, **settings)
        losses.append(learner(batch(2))["video"].total)
    assert losses[0] != losses[1] and losses[1].isfinite()


@pytest.mark.parametrize("stage", ["bidirectional", "causal", "distil"])
def test_every_trained_weight_has_a_gradient(shards, video_backbone, stage):
    _, learner, batch = prepared("world", shards, learning={"stage": stage}, **video_backbone)
    loss_of(learner.train()(batch(2))).backward()
    trained = {name: each for name, each in learner.named_parameters() if each.requires_grad}
    assert [k for k, v in trained.items() if v.grad is None or not v.grad.isfinite().all()] == []


def test_state_survives_its_encoding(episodes):
    measured, executed = episodes[0].measured, episodes[0].executed
    again = track_from_lag(lag_features(measured, executed), executed)
    np.testing.assert_allclose(again.joints, measured.joints, atol=1e-9)
    np.testing.assert_allclose(again.tcp[..., :3], measured.tcp[..., :3], atol=1e-9)
    np.testing.assert_allclose(np.abs((again.tcp[..., 3:] * measured.tcp[..., 3:]).sum(-1)), 1)
