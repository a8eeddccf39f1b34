from dataclasses import replace

import numpy as np
import pytest
import torch
from networks import prepared

from rollyard.models.vision import to_unit_range
from rollyard.models.world.state import lag_features, state_from_lag


def test_frames_are_stored_once_however_many_records_use_them(shards, episodes):
    robot = shards[0]
    assert len(robot.views["wrist"]) <= sum(map(len, episodes[:4]))
    record = robot.records("T")[-1]
    frame = round(record.inputs.observed_until * 10)
    np.testing.assert_array_equal(
        robot.views["front"][record.inputs.frame], episodes[3].views["front"].frames[frame]
    )


def test_the_workers_shares_add_up_to_the_whole_batch(shards):
    _, network, batch = prepared("sys1", shards, learning={"general_share": 0.125})
    whole, *halves = (
        network(batch(8, share)) for share in (slice(None), slice(0, None, 2), slice(1, None, 2))
    )
    assert whole["position"].count > 0 and whole["general"].count == 1
    for name, term in whole.items():
        torch.testing.assert_close(
            term.total, sum(half[name].total for half in halves), atol=1e-3, rtol=1e-4
        )
        assert term.count == sum(half[name].count for half in halves)


@pytest.mark.parametrize("kind", ["sys1", "world"])
def test_every_weight_has_a_gradient_even_if_a_worker_draws_one_kind_of_example(shards, kind):
    settings = {"learning": {"general_share": 0.125}} if kind == "sys1" else {}
    _, network, batch = prepared(kind, shards, **settings)
    sum(term.total for term in network(batch(8, slice(7, 8))).values()).backward()
    assert all(
        each.grad is not None and each.grad.isfinite().all() for each in network.parameters()
    )


def test_video_depends_on_the_actions_and_never_on_the_noisy_state(shards):
    _, network, batch = prepared("world", shards)
    past, lag = batch().past, batch().lag
    context, video = to_unit_range(past.frames, lag), to_unit_range(batch().frames, lag)

    def denoise(past, lag):
        return network.denoise(past, context, video, lag, torch.full((8,), 0.5))

    plain, noisier = denoise(past, lag), denoise(past, lag + 1)
    assert torch.equal(plain[0], noisier[0]) and not torch.equal(plain[1], noisier[1])
    assert not torch.equal(plain[0], denoise(replace(past, controls=past.controls + 1), lag)[0])


def test_state_survives_the_world_models_encoding(episodes):
    episode = episodes[0]
    for frame, lag in enumerate(lag_features(episode.measured, episode.executed)):
        state = state_from_lag(lag, episode.executed.at(frame))
        np.testing.assert_allclose(state.tcp[:3], episode.measured.tcp[frame, 0, :3], atol=1e-9)
        assert abs(state.tcp[3:] @ episode.measured.tcp[frame, 0, 3:]) == pytest.approx(1)
