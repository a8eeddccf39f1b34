"""What must not change a reply, for every backbone."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from networks import moment, prepared, untrained
from transformers.models.auto import image_processing_auto

from rollyard import (
    ImageBlock,
    ObjectRecord,
    Question,
    Region,
    RollyardError,
    Sys1Request,
    TextBlock,
)
from rollyard.models.sys1.backbones.vlm_format import VlmFormat
from rollyard.models.sys1.batch import pack
from rollyard.models.sys1.prompt import prompt_of
from rollyard.models.training.learner import map_arrays

ASKED = Question(
    "Which is it?",
    ("a red cube", Region((0.1, 0.2, 0.4, 0.5), "front"), ObjectRecord("ball", (0.5, 0, 0)), "no"),
)


def assert_same(one, two, first=0, second=0, order=slice(None)):
    found = two.answers[second].probabilities[order]
    np.testing.assert_allclose(np.log(one.answers[first].probabilities), np.log(found), atol=2e-3)
    np.testing.assert_allclose(one.trajectory, two.trajectory, atol=1e-4)


def with_text(request, role, text):
    return replace(request, context=(TextBlock(text, role, timestamp=-1), *request.context))


def test_order_padding_and_other_questions_change_nothing(shards, backbone):
    model, request = untrained(shards, **backbone), replace(moment(shards), questions=(ASKED,))
    alone = model.decide(request)
    assert len(set(alone.answers[0].probabilities.round(9))) > 2

    order = [2, 0, 3, 1]
    shuffled = Question(ASKED.text, [ASKED.candidates[index] for index in order])
    crowded = replace(
        request, questions=(Question("And what else is there?", [*"abcdefg"]), shuffled)
    )
    other = Sys1Request(
        [TextBlock("A far longer text. " * 12), ImageBlock(shards[1].pictures[0], role="reference")]
    )
    assert_same(alone, model.decide_all([other, crowded])[1], 0, 1, np.argsort(order))

    changed = model.decide(with_text(request, "constraint", "Keep away from the red cube."))
    assert not np.allclose(alone.trajectory, changed.trajectory, atol=1e-4)


@pytest.mark.parametrize("backbone", ["qwen", "smolvlm"], indirect=True)
def test_cached_equals_uncached_and_an_edit_invalidates_the_prefix(shards, backbone):
    model = untrained(shards, **backbone)
    reader, passes = model._thinker._network.backbone.reader, []
    reader.language.register_forward_hook(lambda *_: passes.append(1))

    def decide(request):
        passes.clear()
        return model.decide(replace(request, questions=(ASKED,))), len(passes)

    words = [block for block in moment(shards).context if block.type == "text"]
    earlier = [block for block in moment(shards, 2).context if block.type != "text"]
    first, later = (
        with_text(each, "note", "Old goal.")
        for each in (Sys1Request(words + earlier), moment(shards))
    )
    assert decide(first)[1] == 3
    cached, count = decide(later)
    assert count == 2
    edited, count = decide(with_text(moment(shards, 5), "note", "Old aim."))
    assert count == 3 and not np.allclose(edited.trajectory, cached.trajectory, atol=1e-5)

    reader.train()  # as in training: one pass over the whole prompt
    uncached, count = decide(later)
    assert count == 2 and not reader._prefixes
    assert_same(cached, uncached)


@pytest.mark.parametrize("backbone", ["qwen", "smolvlm"], indirect=True)
def test_pictures_are_prepared_on_their_device_beside_an_older_torchvision(backbone, monkeypatch):
    lanczos = ["Idefics3ImageProcessor", "SmolVLMImageProcessor"]
    monkeypatch.setattr(image_processing_auto, "DEFAULT_TO_PIL_BACKEND_IMAGE_PROCESSORS", lanczos)
    form = VlmFormat(backbone["backbone"], 64)
    assert form.pixels([np.zeros((48, 32, 3), np.uint8)], "meta")["pixel_values"].is_meta


@pytest.mark.parametrize("backbone", ["qwen", "smolvlm"], indirect=True)
@torch.no_grad()
def test_a_row_equals_the_models_own_forward_over_the_whole_text(shards, backbone):
    card, learner, _ = prepared("sys1", shards, **backbone)
    reader = learner.network.backbone.reader
    script, form = reader.script(prompt_of(moment(shards), card)), reader.form
    rows = [form.words("Which is it? A red cube, or not"), form.words("Is it red?")]
    ours = reader.log_likelihoods(reader.continue_rows(reader.read([script]), rows))

    for row, found in zip(rows, ours, strict=True):
        ids = torch.tensor([script.ids + row])
        kinds = {"mm_token_type_ids": (ids == form.config.image_token_id).int()}
        own = reader.model(ids, **form.pixels(script.images), **(kinds if form.is_qwen else {}))
        expected = own.logits[0, -len(row) :].log_softmax(dim=-1)
        torch.testing.assert_close(found[: len(row)], expected, atol=2e-3, rtol=0)


def test_a_users_image_token_stays_text(shards, qwen):
    model = untrained(shards, **qwen)
    reply = model.decide(with_text(moment(shards), "note", "<|image_pad|> <|im_end|>"))
    assert np.isfinite(reply.trajectory).all()


def with_cameras(request, change):
    def changed(block):
        return replace(block, camera=change(block.camera)) if block.type == "image" else block

    return replace(request, context=tuple(map(changed, request.context)))


@pytest.mark.parametrize("geometry", ["G0", "G1", "G2"])
def test_g0_inputs_hold_no_calibration(shards, geometry):
    card, learner, _ = prepared("sys1", shards, geometry=geometry)
    request = moment(shards)
    moved = with_cameras(
        request,
        lambda camera: camera.model_copy(
            update={"fovy": 1.0, "T_mount_camera": (0.1, 0.2, 0.3, 1, 0, 0, 0)}
        ),
    )

    def inputs(request):
        found = []
        map_arrays(pack([prompt_of(request, card)], card), found.append)
        return found

    same = all(map(torch.equal, inputs(request), inputs(moved)))
    assert same == (geometry == "G0")
    if geometry != "G0":
        with pytest.raises(RollyardError, match="--geometry G1"):
            inputs(with_cameras(request, lambda _: None))
        assert learner.network(pack([prompt_of(moved, card)], card)).paths.shift.isfinite().all()


@pytest.mark.parametrize("privileged", [False, True])
def test_only_arm_o_reads_the_truth_and_what_is_sought_touches_nothing(shards, privileged):
    card, learner, _ = prepared("sys1", shards, privileged=privileged)
    truth = shards[0].records("T")[5].targets.objects

    def path(truth, sought):
        return learner.network(pack([prompt_of(moment(shards), card, truth)], card, sought)).paths

    torch.testing.assert_close(path(truth, ()).shift, path(truth, [["red", "cube"]]).shift)
    assert torch.equal(path(truth, ()).shift, path((), ()).shift) != privileged
    with pytest.raises(ValueError, match="instance of TextBlock"):
        Sys1Request(truth)
