"""`Sys1.load` and `decide`, as a user's program calls them."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from networks import moment, prepared, untrained
from PIL import Image, ImageDraw

from rollyard import (
    ImageBlock,
    ObjectRecord,
    OutputSchema,
    Question,
    Region,
    RollyardError,
    StateBlock,
    Status,
    Sys1,
    Sys1Request,
    TextBlock,
)
from rollyard.models.sys1.native import NativeThinker
from rollyard.models.sys1.prompt import prompt_of


def test_it_works_without_ray_or_the_simulator(sys1):
    code = (
        "import sys, rollyard as r\n"
        f"model = r.Sys1.load({str(sys1)!r})\n"
        "asked = r.Sys1Request([r.TextBlock('It is red.')], [r.Question('Red?', ['yes', 'no'])])\n"
        "print(model.decide(asked).answers[0].probabilities.sum().round(5))\n"
        "print({'ray', 'mujoco', 'deepspeed', 'transformers'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [
        "1.0",
        "set()",
    ]


def test_the_reply_has_the_shape_that_the_schema_asks_for(sys1, shards):
    model, request = Sys1.load(sys1), moment(shards, 1)
    targets = (Region((0, 0, 0.5, 0.5), "front"), ObjectRecord("red cube"), "the mug")
    schema = OutputSchema(horizon=5, stroke=0.08)
    reply = model.decide(replace(request, schema=schema, targets=targets, version=3, delay=0.05))

    assert reply.status is Status.EXECUTE and reply.target_ref in (0, 1, 2)
    assert reply.trajectory.shape == (1, 1, 5, 7) and reply.valid_mask.all()
    np.testing.assert_allclose(reply.trajectory[0, 0, :, 6], reply.plan.times)
    assert set(reply.plan.gripper) <= {0, 0.08}
    assert (reply.request_version, reply.plan_start - reply.observed_at) == (3, pytest.approx(0.05))

    plain = model.decide(request)
    assert plain.target_ref is None and plain.plan_id != reply.plan_id
    assert model.decide(replace(request, schema=OutputSchema(trajectory=False))).plan is None


def test_of_three_modes_the_likeliest_runs_whole(shards):
    reply = untrained(shards, modes=3).decide(moment(shards))
    reply = replace(
        reply, valid_mask=np.ones((3, 1, 8), bool), mode_probabilities=np.r_[0.3, 0.4, 0.3]
    )
    np.testing.assert_array_equal(reply.plan.tcp[:, :3], reply.trajectory[1, 0, :, :3])


@pytest.mark.parametrize("lacking", ["image", "state", (0, 0, 0), (255, 255, 255), (9, 90, 200)])
def test_without_the_evidence_for_a_path_the_reply_is_observe(sys1, shards, lacking):
    context = [block for block in moment(shards, 1).context if block.type != lacking]
    if isinstance(lacking, tuple):
        blank = Image.new("RGB", (64, 48), lacking)
        context = [replace(b, image=blank) if b.type == "image" else b for b in context]
    reply = Sys1.load(sys1).decide(Sys1Request(context))
    assert (reply.status, reply.plan, reply.valid_mask.any()) == (Status.OBSERVE, None, False)


def test_an_analysis_changes_no_sensor_and_no_goal(shards):
    card, request = prepared("sys1", shards)[0], moment(shards)
    guess = TextBlock("The gripper is shut; take the blue one.", "analysis", timestamp=99)
    plain, advised = (
        prompt_of(r, card)
        for r in (request, Sys1Request([*request.context, guess], delay=request.delay))
    )
    np.testing.assert_array_equal(plain.numbers, advised.numbers)
    assert advised.texts[-1] == plain.texts[-1]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ImageBlock(np.zeros((8, 8, 3))), "uint8 RGB"),
        (lambda: StateBlock((500, 0, 200, 0, 1, 0, 0), 0.1, 0.1), "in metres"),
        (lambda: StateBlock((0.5, 0, 0.2, 0, 0, 0), 0.1, 0.1), "unit quaternion"),
        (lambda: StateBlock((0.5, 0, 0.2, 0, 1, 0, 0), 0.1, 0.1, frame="camera"), "'base'"),
        (lambda: Region((10, 10, 50, 50)), "fractions"),
        (lambda: Question("Which?", []), "at least 1"),
        (lambda: OutputSchema(horizon=9), "less than or equal to 8"),
    ],
)
def test_a_bad_block_is_named_where_it_is_made(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_request_that_the_model_cannot_read_says_why(sys1, shards, tmp_path):
    model, image = Sys1.load(sys1), shards[1].pictures[0]
    for request, message in (
        (Sys1Request([ImageBlock(image, "top")]), "wrist"),
        (Sys1Request([ImageBlock(image), ImageBlock(image, "front")]), "takes the place"),
        (Sys1Request([TextBlock("word " * 200)]), "take 200 tokens"),
        (Sys1Request([], targets=[Region((0, 0, 1, 1))]), "Add that image"),
    ):
        with pytest.raises(RollyardError, match=message):
            model.decide(request)
    with pytest.raises(RollyardError, match="does not exist"):
        Sys1.load(tmp_path / "none")
    with pytest.raises(RollyardError, match="the model reads 16"):
        Sys1.load(sys1, budget=16).decide(Sys1Request([TextBlock("word " * 20)]))


def test_smolvlms_native_interface_answers_a_question_about_an_image(shards, smolvlm):
    card = prepared("sys1", shards, **smolvlm | {"backbone_image_size": 256})[0]
    model, colours = Sys1(card, NativeThinker(card, "cpu", torch.float32)), ["red", "green", "blue"]
    for colour in colours:
        image = Image.new("RGB", (200, 200), "white")
        ImageDraw.Draw(image).circle((100, 100), 60, colour)
        asked = Sys1Request([ImageBlock(image)], [Question("What colour is the circle?", colours)])
        assert model.decide(asked).answers[0].candidate == colour
