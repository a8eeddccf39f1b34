"""Tiny networks made in this process, without Ray or DeepSpeed."""

import making
import numpy as np
import torch

from rollyard.models.card import CARD, WEIGHTS, Card
from rollyard.models.checkpoint import weights_file
from rollyard.models.config import ModelConfigs
from rollyard.models.sys1.learning.examples import Sys1Examples
from rollyard.models.sys1.learning.from_records import request_of
from rollyard.models.sys1.learning.loss import Sys1Learner
from rollyard.models.sys1.model import Sys1, TypedThinker
from rollyard.models.world.examples import WorldExamples
from rollyard.models.world.loss import WorldLearner
from rollyard.pipelines.presets import TRAIN
from rollyard.platform.core.config import merge
from rollyard.platform.records.exposure import EXPOSURE
from rollyard.platform.records.shard import ShardsInfo
from rollyard.platform.skills.motion import GRASP_PHASES
from rollyard.platform.storage.output import open_output


def prepared(kind, shards, **settings):
    network, examples = {
        "sys1": (Sys1Learner, Sys1Examples),
        "world": (WorldLearner, WorldExamples),
    }[kind]
    data = ShardsInfo(
        views=("wrist", "front"),
        image_size=48,
        clip_context=10,
        clip_future=12,
        data_tag="S-sim",
        rate=10,
        phases=GRASP_PHASES,
    )
    asked = {kind: settings, "judge": {"grounded": True}}
    models = ModelConfigs(**merge(TRAIN["debug"]["models"], asked))
    card = Card(kind=kind, models=models, data=data, tilts=kind == "sys1")
    examples = examples(shards, card)
    card = examples.fitted(card)

    torch.manual_seed(0)
    network = network(card).float().eval()
    for weights in (each for each in network.parameters() if each.requires_grad):
        weights.data += 0.05 * torch.randn_like(weights)  # some layers begin at zero
    return (
        card,
        network,
        lambda size=8, share=slice(None): examples.batch(
            card, np.random.default_rng(0), size, share
        ),
    )


def loss_of(terms):
    return sum(term.weight * term.total / term.count.clamp(min=1) for term in terms.values())


def sys1_checkpoint(shards, root, **settings):
    """Fitted just far enough that it says `execute` and moves the arm."""
    card, network, batch = prepared("sys1", shards, **settings)
    optimiser, examples = torch.optim.Adam(network.parameters(), 3e-3), batch(32)
    for _ in range(30):
        optimiser.zero_grad()
        loss_of(network(examples)).backward()
        optimiser.step()
    return checkpoint(card, network, root)


def checkpoint(card, network, root, exposure=None):
    weights = weights_file({k: v for k, v in network.named_parameters() if v.requires_grad})
    with open_output(
        root, making.manifest(root).model_copy(update={"kind": "checkpoint"})
    ) as output:
        output.add_files({CARD: card.model_dump_json().encode(), WEIGHTS: weights})
        output.add_files({EXPOSURE: exposure} if exposure else {})
        return output.finish().root


def untrained(shards, **settings):
    card, learner, _ = prepared("sys1", shards, **settings)
    return Sys1(card, TypedThinker(card, learner.network))


def moment(shards, index=5):
    """A T record's request, which has a history, calibration and both views."""
    return request_of(shards[0], shards[0].records("T")[index].inputs)
