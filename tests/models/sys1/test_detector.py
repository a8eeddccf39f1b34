"""The compact backbone with OWL-ViT's real class and tokenizer, and small random weights."""

import networks
import numpy as np
import pytest
import torch
import transformers
from torch.nn import functional

import rollyard
from rollyard.models.card import checkpoint_folder, read_card
from rollyard.models.checkpoint import load_weights
from rollyard.models.sys1.backbones.detector import Detector
from rollyard.models.sys1.config import Sys1Config
from rollyard.models.sys1.learning.loss import Sys1Learner
from rollyard.pipelines.training.first_card import first_card

NAME = "google/owlvit-base-patch32"


@pytest.fixture(scope="module")
def owl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("owl")
    small = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1}
    small |= {"num_attention_heads": 2}
    config = transformers.OwlViTConfig(text_config=small, vision_config=small, projection_dim=16)
    torch.manual_seed(0)
    transformers.OwlViTForObjectDetection(config).save_pretrained(folder)
    transformers.AutoProcessor.from_pretrained(NAME).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("training", [False, True])
def test_its_vectors_give_the_models_own_logits_and_boxes(owl, training):
    images, names = torch.randint(256, (2, 384, 384, 3), dtype=torch.uint8), ["mug", "red can"]
    detector = Detector(Sys1Config(detector=owl)).train(training)
    detector.findings(images[1:]), detector.names(names[1:])
    (vectors, centres), named = detector.findings(images), detector.names(names)

    given = transformers.AutoProcessor.from_pretrained(owl)(
        text=[[f"a photo of a {each}" for each in names]] * 2,
        images=[*images.numpy()],
        do_resize=False,
        return_tensors="pt",
    )
    theirs = detector.model(**given, interpolate_pos_encoding=True)
    torch.testing.assert_close(vectors @ named.T, theirs.logits, atol=1e-3, rtol=1e-3)
    torch.testing.assert_close((centres + 1) / 2, theirs.pred_boxes[..., :2], atol=1e-3, rtol=0)


def test_the_pointer_goes_where_the_detector_finds_the_words_that_it_chose(owl, shards):
    _, learner, batch = networks.prepared("sys1", shards, detector=owl)
    prompts, grounding = batch(4).prompts, learner.network.backbone.grounding
    names, spans = prompts.inputs.names, prompts.inputs.spans
    sought = int(spans[0, 1, 1])  # the two words before the full stop
    assert len(names[sought].split()) == 2

    def findings(images):
        vectors = torch.full((len(images), 2, len(names)), -30.0)
        vectors[:, 0, sought] = vectors[:, 1, 0] = 20
        return vectors, torch.tensor([[0.5, -0.5], [-0.5, 0.5]]).expand(len(images), 2, 2)

    grounding.detector.names, grounding.detector.findings = (
        lambda _: torch.eye(len(names)),
        findings,
    )
    shares = functional.one_hot(torch.tensor(4), spans[0].numel()).float()
    grounding._shares = lambda words, *_: shares.expand(len(words), 2, -1)
    points = learner.network(prompts).pointing.points[0, :, 0].detach()
    np.testing.assert_allclose(points, [[0.5, -0.5]] * 2, atol=0.02)


def test_only_our_weights_learn_and_are_stored(owl, shards, tmp_path):
    card, learner, batch = networks.prepared("sys1", shards, detector=owl)
    networks.loss_of(learner.train()(batch())).backward()
    moved = {name for name, x in learner.named_parameters() if x.grad is not None and x.grad.any()}
    assert "network.backbone.grounding.ends.weight" in moved
    assert not any(".detector." in name for name in moved)

    folder = networks.checkpoint(card, learner, tmp_path / "sys1")
    assert (folder / "model.safetensors").stat().st_size < 1e6
    reply = rollyard.Sys1.load(folder).decide(networks.moment(shards))
    assert np.isfinite(reply.trajectory).all()


def test_a_detector_can_be_added_to_the_reference_but_only_an_owlvit(owl, qwen, tmp_path):
    reference = checkpoint_folder("reference", "sys1")
    settings = {"model": "sys1", "shards": tmp_path, "out": tmp_path, "init": "reference"}
    config = rollyard.TrainConfig(**settings, models={"sys1": {"detector": owl}})
    card = first_card(config, [read_card(reference).data], reference)
    assert load_weights(Sys1Learner(card), reference).network.backbone.grounding

    with pytest.raises(rollyard.RollyardError, match="Give an OWL-ViT"):
        Detector(Sys1Config(detector=qwen["backbone"]))
