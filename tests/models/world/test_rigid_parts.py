"""Things that are moved whole, against polygons that Pillow draws."""

import numpy as np
import pytest
import torch
from networks import loss_of, prepared
from PIL import Image, ImageDraw

from rollyard import RollyardError
from rollyard.models.world.backbones.painter import PACE
from rollyard.models.world.backbones.rigid_parts import RigidParts

GREY, BLUE, SIDE = (135, 155, 175), (65, 105, 225), 96
TEE = np.array([-12, 12, 12 + 6j, 3 + 6j, 3 + 24j, -3 + 24j, -3 + 6j, -12 + 6j]) - 57j / 7


def picture(middle, angle, disc=None):
    """A T that is turned about its centre of area. Places are x + iy, in pixels."""
    image = Image.new("RGB", (8 * SIDE, 8 * SIDE), "white")
    draw, corners = ImageDraw.Draw(image), 8 * (middle + TEE * np.exp(1j * angle))
    draw.polygon([(each.real, each.imag) for each in corners], GREY)
    if disc:
        draw.circle((8 * disc.real, 8 * disc.imag), 8 * 4, BLUE)
    return torch.tensor(np.array(image.reduce(8))).movedim(-1, 0)[None] / 127.5 - 1


def overlap(one, other):
    one, other = ((127.5 * (x[0].movedim(0, -1) + 1) - torch.tensor(GREY)) for x in (one, other))
    one, other = one.norm(dim=-1) < 45, other.norm(dim=-1) < 45
    return (one & other).sum() / (one | other).sum()


@torch.no_grad()
def next_picture(first, last, shift=0j, turn=0.0):
    """After a chunk in which every cell pushes alike."""
    parts = RigidParts([GREY], 1)
    push = torch.tensor([shift.real * 2 / SIDE, shift.imag * 2 / SIDE, turn]) / 4 / (4 * PACE)
    parts.pushes.bias.view(4, 4)[:] = torch.tensor([*push, 30])
    first, last = parts.cut(first), parts.cut(last)
    return parts(last.rest[:, None], torch.zeros(1, 24, 24, 1), first, last)[:, -1]


@pytest.mark.parametrize("seed", range(4))
def test_a_part_keeps_its_shape_and_goes_where_25_pushes_take_it(seed):
    random = np.random.default_rng(seed)
    middle, angle = 48 + 48j, random.uniform(-np.pi, np.pi)
    first = last = picture(middle, angle)
    for _ in range(25):
        shift, turn = complex(*random.normal(0, 2, 2)), random.normal(0.2, 0.2)
        last, middle, angle = next_picture(first, last, shift, turn), middle + shift, angle + turn
    assert overlap(last, picture(middle, angle)) > 0.7 > 0.5 > overlap(last, first)


def test_a_part_that_has_lost_a_bit_is_whole_again():
    whole, bitten = picture(60 + 50j, 0), picture(60 + 50j, 0, disc=60 + 50j)
    mended = next_picture(picture(30 + 30j, 2), bitten)
    np.testing.assert_allclose(mended[..., 50, 60], whole[..., 50, 60], atol=0.02)
    assert overlap(mended, whole) > 0.8 and not bitten[..., 50, 60].equal(whole[..., 50, 60])


def test_a_part_that_began_out_of_sight_stays_as_it_was_last_seen():
    hidden, last = picture(-50, 0), picture(60 + 50j, 1)
    assert overlap(next_picture(hidden, last), last) > 0.95
    np.testing.assert_allclose(next_picture(last, hidden), hidden, atol=1e-5)


def test_another_things_blended_edge_is_no_part():
    thin = torch.ones(1, 3, SIDE, SIDE)
    thin[:, :, 40:42] = torch.tensor(GREY)[:, None, None] / 127.5 - 1
    assert RigidParts([GREY], 1).cut(thin).rest.equal(thin)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_the_pushes_learn_from_the_pixels(shards, dtype):
    table = shards[0].views["front"][0, 40, 24].tolist()
    _, learner, batch = prepared("world", shards, channels=8, rigid=[table])
    loss_of(learner.to(dtype).train()(batch(4))).backward()
    gradient = learner.world.network.backbone.painter.rigid.pushes.weight.grad
    assert gradient.any() and gradient.isfinite().all()


def test_a_colour_that_no_episode_shows_is_refused(shards):
    with pytest.raises(RollyardError, match=r"colour \[0, 255, 0\].*from 0 to 255"):
        prepared("world", shards, channels=8, rigid=[[0, 255, 0]])
