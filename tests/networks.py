"""Tiny networks made in this process, without Ray or DeepSpeed."""

import making
import numpy as np
import safetensors.torch
import torch

from rollyard.models.card import CARD, WEIGHTS, Card
from rollyard.models.config import ModelConfigs
from rollyard.models.sys1.examples import Sys1Examples
from rollyard.models.sys1.network import Sys1Network
from rollyard.models.world.examples import WorldExamples
from rollyard.models.world.network import WorldNetwork
from rollyard.pipelines.presets import TRAIN
from rollyard.platform.records.shard_set import ShardsInfo
from rollyard.platform.store.output import open_output


def prepared(kind, shards):
    network, examples = {
        "sys1": (Sys1Network, Sys1Examples),
        "world": (WorldNetwork, WorldExamples),
    }[kind]
    data = ShardsInfo(
        views=("wrist", "front"), image_size=48, clip_context=4, clip_future=4, data_tag="S-sim"
    )
    card = Card(kind=kind, models=ModelConfigs(**TRAIN["debug"]["models"]), data=data)
    examples = examples(shards, card)
    card = card.model_copy(update={"scales": examples.fit_scales()})

    torch.manual_seed(0)
    network = network(card).eval()
    for weights in network.parameters():
        weights.data += 0.05 * torch.randn_like(weights)  # some layers begin at zero
    return (
        card,
        network,
        lambda size=8, share=slice(None): examples.batch(
            card, np.random.default_rng(0), size, share
        ),
    )


def sys1_checkpoint(shards, root):
    """Fitted just far enough that it says `execute` and moves the arm."""
    card, network, batch = prepared("sys1", shards)
    optimiser, examples = torch.optim.Adam(network.parameters(), 3e-3), batch(32)
    for _ in range(30):
        optimiser.zero_grad()
        sum(term.total / term.count for term in network(examples).values()).backward()
        optimiser.step()

    weights = safetensors.torch.save(network.state_dict())
    with open_output(
        root, making.manifest(root).model_copy(update={"kind": "checkpoint"})
    ) as output:
        output.add_files({CARD: card.model_dump_json().encode(), WEIGHTS: weights})
        return output.finish().root
