"""Pointing at each name of an instruction, and choosing the target among them."""

from dataclasses import replace
from random import Random

import networks
import numpy as np
import pytest
import torch

from rollyard.models.checkpoint import load_weights
from rollyard.models.sys1.backbones.interface import AIMS
from rollyard.models.sys1.backbones.words import split_words
from rollyard.models.sys1.layers.mentions import Mentioned, with_chosen
from rollyard.models.sys1.learning.example import NOWHERE, examples_of
from rollyard.models.sys1.learning.loss import Sys1Learner
from rollyard.models.sys1.learning.mention_labels import mention_labels
from rollyard.models.sys1.learning.wording import Wording


class Unvaried(Random):
    def random(self):
        return 0.99


def test_each_name_is_labelled_with_its_own_object_and_only_the_goals_can_be_the_target(shards):
    card, *_ = networks.prepared("sys1", shards)
    example = next(x for x in examples_of(shards[0], card) if x.path is not None)
    things = (("red", "cube"), ("blue", "cube"), *[("green", "bin")] * 5, ("pink", "mug"))
    objects = np.arange(8.0)[:, None].repeat(example.spots.shape[1], axis=1)
    spots = np.vstack([objects[7], objects[0], objects])
    texts = (("note", "Lift the red cube."), ("task", "Put the mug by the cube or the red mug."))
    example = replace(
        example, things=things, spots=spots, prompt=replace(example.prompt, texts=texts)
    )
    worded = Wording([example], False).varied(example, Unvaried())
    labels, found = mention_labels([example] * 2, [worded] * 2, spots.shape[1], [0, 1])

    backwards = [word for _, text in texts for word in split_words(text)][::-1]
    assert [backwards[each] for each in labels.words[0, :4]] == ["mug", "cube", "mug", "cube"]
    assert found[:, :4, 0].tolist() == [[NOWHERE, 0, 7, 0], [NOWHERE, 1, 7, 0]]
    assert np.isnan(found[:, 4:]).all()
    assert labels.chosen.tolist() == [[1 + labels.words[0, 2], 0]] * 2


def test_an_aim_points_where_the_word_that_it_chose_does(shards):
    _, learner, batch = networks.prepared("sys1", shards, mentions=True)
    outputs = learner.network(batch().prompts)
    words, choices = outputs.mentioned.words, torch.full_like(outputs.mentioned.choices, -50)
    choices[:, 0, 1 + 2] = choices[:, 1, 0] = 0

    blended = with_chosen(outputs.pointing, Mentioned(words, choices))
    for name, own in vars(outputs.pointing).items():
        torch.testing.assert_close(vars(blended)[name][..., 0, :], vars(words)[name][..., 2, :])
        torch.testing.assert_close(vars(blended)[name][..., 1:, :], own[..., 1:, :])


def test_the_choice_of_a_name_is_learned(shards):
    _, learner, batch = networks.prepared("sys1", shards, mentions=True)
    examples, optimiser = batch(24), torch.optim.Adam(learner.parameters(), 5e-3)
    for _ in range(80):
        optimiser.zero_grad()
        learner(examples)["mention"].total.backward()
        optimiser.step()

    known, wanted = examples.has_point[:, :AIMS], examples.mentions.chosen
    chosen = learner.network(examples.prompts).mentioned.choices.argmax(dim=-1)
    assert len(wanted[known].unique()) > 2
    assert (chosen == wanted)[known].float().mean() > 0.9


@pytest.mark.parametrize("mentions", [False, True])
def test_a_checkpoint_loads_with_the_layer_added_or_dropped(shards, mentions, tmp_path):
    card, learner, _ = networks.prepared("sys1", shards, mentions=not mentions)
    folder = networks.checkpoint(card, learner, tmp_path)
    other = networks.prepared("sys1", shards, mentions=mentions)[0]
    loaded = load_weights(Sys1Learner(other), folder).network
    assert bool(loaded.mentions) == mentions
    assert torch.equal(loaded.aim_kinds, learner.network.aim_kinds)
