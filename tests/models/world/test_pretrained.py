"""Wan and MiniMax-H3 as we drive them, against diffusers' own forward passes."""

import pytest
import torch
import video_models
from diffusers import MiniMaxH3Transformer3DModel, WanTransformer3DModel
from einops import rearrange
from networks import prepared

from rollyard.models.training.flattened import Flattened
from rollyard.models.training.learner import MicroBatch
from rollyard.models.world.attention import Attention, token_positions
from rollyard.models.world.backbones.minimax import MiniMaxBackbone
from rollyard.models.world.backbones.wan import WanBackbone
from rollyard.models.world.config import WorldConfig
from rollyard.platform.core.errors import RollyardError

TEXTS, NOISE = ["Pick up the red cube.", "Pick up"], torch.tensor([0.3, 0.8])
PATCHES = "b c t (h p) (w q) -> b t 1 h w (c p q)"


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return {
        name: video_models.save(name, tmp_path_factory.mktemp(name))
        for name in ("wan", "minimax-h3")
    } | {"two wans": video_models.save("wan", tmp_path_factory.mktemp("two"), boundary=0.5)}


def our_estimate(backbone, latents):
    """Of one view, with no actions and no state."""
    noisy = rearrange(latents, PATCHES, p=2, q=2)
    positions = token_positions(range(noisy.shape[1]), noisy.shape[2:5], 0, False, noisy.device)
    attention = Attention(positions @ backbone.rates(*noisy.shape[3:5]))
    steering = torch.zeros(*noisy.shape[:2], backbone.steering_width)
    tokens = backbone.embed(noisy, NOISE, positions, None)
    steering = steering.to(tokens.dtype)
    tokens = backbone.transform(tokens, NOISE, steering, backbone.read(TEXTS), attention)
    return backbone.estimate(tokens, noisy, NOISE, None)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("name", "chunks"), [("wan", 1), ("wan", 2), ("two wans", 2)])
@torch.no_grad()
def test_wan_computes_what_diffusers_does(settings, name, chunks, dtype):
    # With views in time, no channel is taken from the pretrained rotary axes.
    backbone = WanBackbone(WorldConfig(**settings[name], views="time")).to(dtype)
    latents, text = torch.randn(2, 4, chunks, 4, 6), torch.zeros(2, 512, 16, dtype=dtype)
    for row, words in zip(text, backbone._embedded(TEXTS), strict=True):
        row[: len(words)] = words

    found, tolerance = our_estimate(backbone, latents), 1e-4 if dtype == torch.float32 else 0.03
    # The first example's noise is below the boundary.
    for row, folder in enumerate(["transformer" + "_2" * (name == "two wans"), "transformer"]):
        theirs = WanTransformer3DModel.from_pretrained(
            settings[name]["weights"], subfolder=folder, dtype=dtype
        )
        velocity = theirs(latents.to(dtype), 1000 * NOISE, text).sample
        wanted = rearrange(latents - NOISE[row] * velocity.float(), PATCHES, p=2, q=2)
        torch.testing.assert_close(found[row], wanted[row], atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("name", ["two wans", "minimax-h3"])
def test_in_bf16_each_weight_is_as_diffusers_loads_it_and_the_vae_is_exact(settings, name):
    kind, folder = WanBackbone if name == "two wans" else MiniMaxBackbone, settings[name]["weights"]
    backbone = kind(WorldConfig(**settings[name])).to(torch.bfloat16)
    model, vae = backbone.transformer, backbone.vae
    theirs = type(model).from_pretrained(folder, subfolder="transformer", dtype=torch.bfloat16)
    assert {each.dtype for each in theirs.parameters()} == {torch.float32, torch.bfloat16}
    exact = type(vae).from_pretrained(folder, subfolder="vae")

    for _ in ("as loaded", "after a cast"):
        torch.testing.assert_close(model.state_dict(), theirs.state_dict(), atol=0, rtol=0)
        torch.testing.assert_close(vae.state_dict(), exact.state_dict(), atol=0, rtol=0)
        backbone.to(torch.bfloat16)


@pytest.mark.parametrize("name", ["two wans", "minimax-h3"])
def test_training_in_bf16_begins_from_the_exact_fp32_modules_and_moves_them(shards, settings, name):
    _, network, batch = prepared("world", shards, **settings[name])
    start = {k: v.detach().clone() for k, v in network.named_parameters() if "time_embedder" in k}
    flat, examples = Flattened(network.to(torch.bfloat16).train()), batch(16)
    assert flat.weights.dtype == torch.bfloat16
    pieces = flat.pieces(flat.weights)
    torch.testing.assert_close({k: pieces[k] for k in start}, start, atol=0, rtol=0)

    names = tuple(network.counts(examples))
    flat(MicroBatch(examples, names, torch.ones(len(names))))[0].backward()
    before = {k: pieces[k].detach().clone() for k in start}
    after = flat.pieces(flat.weights.detach() - flat.weights.grad.sign())
    assert all(not torch.equal(after[k], before[k]) for k in start)


def test_a_second_transformer_is_never_passed_over(tmp_path):
    settings = video_models.save("wan", tmp_path, boundary=0.5)
    (tmp_path / "model_index.json").unlink()
    with pytest.raises(RollyardError, match="when transformer_2 is used"):
        WanBackbone(WorldConfig(**settings))


def test_on_wan_views_take_spatial_channels_and_leave_time_alone(settings):
    own, shared = (
        WanBackbone(WorldConfig(**settings["wan"], views=views)).rates(3, 3)
        for views in ("time", "encoding")
    )
    taken = shared[3] > 0
    assert torch.equal(own[0], shared[0]) and own[1:3, taken].sum(dim=0).all() and taken.any()
    assert (shared > 0).sum(dim=0).tolist() == [1] * 16


@torch.no_grad()
def test_minimax_computes_what_diffusers_does(settings):
    backbone = MiniMaxBackbone(WorldConfig(**settings["minimax-h3"]))
    folder = settings["minimax-h3"]["weights"]
    theirs = MiniMaxH3Transformer3DModel.from_pretrained(folder, subfolder="transformer")
    latents = torch.randn(2, 4, 2, 4, 4)
    noisy, ours = rearrange(latents, PATCHES, p=2, q=2), our_estimate(backbone, latents)

    for index, text in enumerate(backbone._embedded(TEXTS)):
        words, rows = len(text), noisy[index].flatten(0, 3)
        grid = torch.cartesian_prod(*[torch.arange(2.0)] * 3) * torch.tensor([20 / 3, 16, 16])
        places = torch.cat([torch.arange(-words, 0)[:, None] * torch.eye(3)[0], grid])
        order = torch.arange(words + len(rows))
        velocity = theirs(
            hidden_states=rows[None],
            audio_hidden_states=torch.empty(1, 0, 32),
            encoder_hidden_states=text[None],
            timestep=1 - NOISE[index : index + 1],
            timestep_indices=torch.zeros_like(order),
            token_tags=(order < words).long(),
            position_ids=places,
            video_indices=order[words:],
            audio_indices=order[:0],
            text_indices=order[:words],
        ).sample[0]
        wanted = rows + NOISE[index] * velocity
        torch.testing.assert_close(ours[index].flatten(0, 3), wanted, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_wans_codec_gives_what_its_vae_does(settings):
    backbone = WanBackbone(WorldConfig(**settings["wan"]))
    frames = torch.randint(256, (2, 5, 32, 32, 3), dtype=torch.uint8)
    video = rearrange(frames, "n f h w c -> n c f h w") / 127.5 - 1
    wanted = backbone.vae.decode(backbone.vae.encode(video).latent_dist.mode()).sample[:, :, 1:]
    found = 2 * backbone.decode(backbone.encode(frames), frames[:, 0]) - 1
    torch.testing.assert_close(found.movedim(-1, 1), wanted, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["wan", "two wans", "minimax-h3"])
def test_lora_trains_no_pretrained_weight(shards, settings, name):
    backbone = prepared("world", shards, tuning="lora", **settings[name])[1].world.network.backbone
    trained = [name for name, each in backbone.named_parameters() if each.requires_grad]
    assert trained and all(".lora_" in name for name in trained)


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(RollyardError, match=f"Cannot load {tmp_path}"):
        WanBackbone(WorldConfig(backbone="wan", weights=str(tmp_path)))
