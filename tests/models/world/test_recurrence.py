"""A model that carries its tokens from chunk to chunk, and one that is given more layers."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from networks import checkpoint, prepared

from rollyard.models.checkpoint import load_weights
from rollyard.models.world.context import Rollout
from rollyard.models.world.imagination import Imagination
from rollyard.models.world.loss import WorldLearner
from rollyard.platform.records.clips import clip_text

OWN = {"own_share": 1.0}


def begun(episode):
    case = episode.info.case
    return Rollout(case, clip_text(case, episode.info.domain), [episode.observation(0)])


def commands(episode, start, count):
    return [episode.executed.at(frame) for frame in range(start, start + count)]


def video(rollout):
    return np.array([[each.views["front"], each.views["wrist"]] for each in rollout.seen], float)


def test_a_trained_model_that_is_given_both_begins_as_it_was(shards, tmp_path):
    card, learner, batch = prepared("world", shards, channels=8, learning=OWN)
    more = card.models.world.model_copy(update={"recurrent": True, "added_layers": 2})
    larger = card.model_copy(update={"models": card.models.model_copy(update={"world": more})})
    grown = load_weights(WorldLearner(larger), checkpoint(card, learner, tmp_path)).eval()

    def terms(network):
        torch.manual_seed(0)
        return network(batch(2))

    before, after = terms(learner), terms(grown)
    assert all(after[name].total.equal(each.total) for name, each in before.items())
    after["video"].total.backward()
    network = grown.world.network
    assert network.recurrence.weight.grad.any()
    assert all(each.project_out.weight.grad.any() for each in network.backbone.added_blocks)


@pytest.mark.parametrize("recurrent", [False, True])
def test_a_later_error_teaches_an_earlier_chunk_only_through_the_tokens(shards, recurrent):
    _, learner, batch = prepared("world", shards, recurrent=recurrent, learning=OWN)
    batch, drawn = batch(2), []
    learner.world.network.register_forward_hook(lambda _, given, found: drawn.append(found))
    controls = batch.numbers.controls.requires_grad_()
    learner(batch)

    (gradient,) = torch.autograd.grad(drawn[-1].video.square().sum(), controls)
    assert gradient[:, -3].any() == recurrent  # a chunk that has left the context


@torch.no_grad()
def test_a_rollout_draws_what_training_drew(shards, episodes, tmp_path):
    card, learner, batch = prepared(
        "world", shards, channels=8, recurrent=True, learning=OWN | {"start_share": 1.0}
    )
    batch, drawn, network = batch(1), [], learner.world.network
    network.noise_gain.zero_(), network.backbone.noise_gain.zero_()
    network.recurrence.weight.mul_(10)
    network.register_forward_hook(lambda _, given, found: drawn.append(found.hidden[0]))
    learner(batch)

    first = batch.frames[0, 0, 1].numpy()
    episode = next(x for x in episodes if np.array_equal(x.observation(0).views["wrist"], first))
    imagination = Imagination(checkpoint(card, learner, tmp_path))

    def gap(forgets):
        rollout = begun(episode)
        for start in (1, 5, 9):
            rollout = replace(rollout, hidden=None) if forgets else rollout
            imagination.advance([rollout], [commands(episode, start, 4)])
        return (rollout.hidden - drawn[-1]).abs().mean()

    assert gap(False) < 0.02 and gap(True) > 0.2  # a rollout rounds its frames to 8 bits


def test_each_rollout_keeps_its_own_tokens_through_pauses_and_parts_of_chunks(
    shards, episodes, tmp_path
):
    card, learner, _ = prepared("world", shards, recurrent=True, actions="tokens")
    imagination = Imagination(checkpoint(card, learner, tmp_path))
    rounds = [(4, 0, 4), (2, 4, 8), (4, 4, 1), (0, 3, 4)]

    def rolled_out(chosen):
        rollouts = {index: begun(episodes[index]) for index in chosen}
        for counts in rounds:
            plans = [commands(episodes[k], len(x.seen), counts[k]) for k, x in rollouts.items()]
            imagination.advance([*rollouts.values()], plans)
        return [*map(video, rollouts.values())]

    together, imagination.cached = rolled_out(range(3)), False
    for index, each in enumerate(together):
        assert np.abs(each - rolled_out([index])[0]).mean() < 0.05
