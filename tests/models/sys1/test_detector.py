"""Names, objects and a detector's scores: SigLIP's real class, and the shipped open model."""

from random import Random

import networks
import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import rollyard
from rollyard.models.card import Card, checkpoint_folder, read_card
from rollyard.models.checkpoint import load_weights
from rollyard.models.sys1.backbones import detector as siglip
from rollyard.models.sys1.backbones.compact_inputs import SPOTS
from rollyard.models.sys1.backbones.detector import Detector, crop_of
from rollyard.models.sys1.backbones.words import split_words
from rollyard.models.sys1.learning.example import examples_of
from rollyard.models.sys1.learning.findings import dice_shape, drawn_findings
from rollyard.models.sys1.learning.loss import Sys1Learner
from rollyard.models.sys1.learning.wording import Name, Worded, Wording
from rollyard.pipelines.training.first_card import first_card

NAME = "google/siglip-base-patch16-224"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("siglip")
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1}
    sizes |= {"num_attention_heads": 2}
    config = transformers.SiglipConfig(text_config=sizes, vision_config=sizes)
    torch.manual_seed(0)
    model = transformers.SiglipModel(config)
    model.logit_scale.data.fill_(3.5)
    model.save_pretrained(folder)
    transformers.AutoProcessor.from_pretrained(NAME).save_pretrained(folder)
    return str(folder)


def test_its_scores_are_the_models_own_logits_less_those_of_everyday_names(small):
    colours = np.random.default_rng(0).integers(256, size=(3, 4, 4, 3), dtype=np.uint8)
    crops, names = [crop_of(each, 0, 0, 1) for each in colours], ["mug", "red can"]
    given = transformers.AutoProcessor.from_pretrained(small)(
        text=[f"a photo of a {each}." for each in (*names, *siglip._EVERYDAY.split())],
        images=[Image.frombytes("RGB", (160, 160), each) for each in crops],
        padding="max_length",
        do_resize=False,
        return_tensors="pt",
    )
    model = transformers.SiglipModel.from_pretrained(small)
    logits = model(**given, interpolate_pos_encoding=True).logits_per_image.detach()

    wanted = logits[:, :2] - logits[:, 2:].logsumexp(dim=1, keepdim=True)
    assert wanted.std() > 0.3
    torch.testing.assert_close(
        Detector(small, "cpu").scores(crops, names), wanted, atol=0.15, rtol=0
    )


@pytest.mark.parametrize(("x", "y"), [(0.5, -0.5), (-0.25, 0.75), (0.98, -0.98)])
def test_a_crop_is_centred_on_its_circle_even_at_the_edge(x, y):
    rows, columns = np.mgrid[:200, :400]
    view = np.zeros((200, 400, 3), np.uint8)
    view[np.hypot(columns / 200 - 1 - x, rows / 100 - 1 - y) < 0.1] = 255
    crop = np.frombuffer(crop_of(view, x, y, 0.1), np.uint8).reshape(160, 160, 3)
    assert crop[60:100, 60:100].min() == 255 and crop[-8:, :8].max() == 0


@pytest.mark.parametrize("has_detector", [False, True])
def test_a_varied_instruction_keeps_its_names_on_their_objects(shards, has_detector):
    card, *_ = networks.prepared("sys1", shards)
    examples = [each for each in examples_of(shards[0], card) if each.things]
    wording, random, plain = Wording(examples, has_detector), Random(0), 0
    for example in examples * 3:
        worded = wording.varied(example, random)
        for name in worded.names:
            said = split_words(worded.texts[name.text][1])[name.start : name.stop]
            assert said and not {"the", ".", ","} & {*said}
            assert has_detector or not (worded.is_strange and name.fits)
            if not worded.is_strange and "\N{REPLACEMENT CHARACTER}" not in said:
                telling = {*said} - {"object", "one", "thing", "larger", "bigger", "smaller"}
                wanted = [
                    index
                    for index, thing in enumerate(example.things)
                    if telling - {"little"} <= {*" ".join(thing).split()}
                ]
                plain += 1
                assert {*name.fits} <= {*wanted} and bool(name.fits) == bool(wanted)
    assert plain > 50


def test_drawn_scores_single_out_what_a_name_fits_but_not_always():
    count, random = 2000, np.random.default_rng(0)
    circles = np.full((count, 2, SPOTS, 3), 9.0)
    circles[:, :, :4] = [(x, 0, 0.1) for x in (-0.6, -0.2, 0.2, 0.6)]
    worded = Worded((("task", "lift the rubber duck ."),), [Name(0, 2, 4, [2])], True)
    shape = dice_shape(count, 2)
    findings, in_name = drawn_findings(
        [worded] * count,
        circles,
        np.zeros((count, SPOTS), bool),
        np.ones((count, 2), bool),
        5,
        random.random(shape),
        random.standard_normal(shape),
    )
    assert (in_name == [False, True, True, False, False]).all()  # from the last word
    best = findings.scores[:, 0].masked_fill(~findings.seen, -99).flatten(1).argmax(dim=1)
    chosen = findings.places.flatten(1, 2)[torch.arange(count), best]
    assert 0.9 < ((chosen[:, 0] - 0.2).abs() < 0.1).float().mean() < 0.995


def test_training_needs_no_detector_and_reaches_every_weight_that_reads_its_scores(shards):
    _, learner, batch = networks.prepared("sys1", shards, detector="nowhere/at-all")
    examples = batch(128)
    networks.loss_of(learner.train()(examples)).backward()
    grounding = learner.network.backbone.grounding
    assert all(each.grad is not None and each.grad.any() for each in grounding.parameters())


def test_a_checkpoint_holds_only_our_weights_and_names_the_detector_that_it_lacks(
    small, qwen, shards, tmp_path, monkeypatch
):
    card, learner, _ = networks.prepared("sys1", shards, detector=str(tmp_path / "moved"))
    folder = networks.checkpoint(card, learner, tmp_path / "sys1")
    assert (folder / "model.safetensors").stat().st_size < 1e6
    with pytest.raises(rollyard.RollyardError, match=r"moved.*ROLLYARD_DETECTOR"):
        rollyard.Sys1.load(folder)

    monkeypatch.setenv("ROLLYARD_DETECTOR", qwen["backbone"])
    with pytest.raises(rollyard.RollyardError, match="Give a SigLIP"):
        rollyard.Sys1.load(folder)
    monkeypatch.setenv("ROLLYARD_DETECTOR", small)
    assert np.isfinite(rollyard.Sys1.load(folder).decide(networks.moment(shards)).trajectory).all()


@pytest.mark.parametrize(("init", "detector"), [("reference", NAME), ("reference-open", "")])
def test_a_training_can_add_a_detector_or_drop_it(init, detector, tmp_path):
    folder = checkpoint_folder(init, "sys1")
    settings = {"model": "sys1", "shards": tmp_path, "out": tmp_path, "init": init}
    config = rollyard.TrainConfig(**settings, models={"sys1": {"detector": detector}})
    card = first_card(config, [read_card(folder).data], folder)
    assert bool(load_weights(Sys1Learner(card), folder).network.backbone.grounding) == bool(
        detector
    )


@pytest.mark.parametrize("asked", [{}, {"stop_vision_gradients": True}])
def test_a_training_goes_on_learning_to_see_unless_it_is_told_not_to(asked, tmp_path, monkeypatch):
    card = read_card(folder := checkpoint_folder("reference-open", "sys1"))
    stored = card.model_dump()
    stored["models"]["sys1"]["learning"]["stop_vision_gradients"] = True
    monkeypatch.setattr(f"{first_card.__module__}.read_card", lambda *_: Card(**stored))
    settings = {"model": "sys1", "shards": tmp_path, "out": tmp_path, "init": folder}
    config = rollyard.TrainConfig(**settings, models={"sys1": {"learning": asked}})
    learning = first_card(config, [card.data], folder).models.sys1.learning
    assert learning.stop_vision_gradients == bool(asked)
