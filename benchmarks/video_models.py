"""Tiny random Wan and MiniMax-H3 folders, of the real classes and in diffusers' layout."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers

_LATENTS = {"latents_mean": [0.1, -0.2, 0.0, 0.3], "latents_std": [1.0, 0.5, 2.0, 0.8]}
_HEADS = {"num_attention_heads": 2, "attention_head_dim": 32, "num_layers": 2}
_SIZES = {"in_channels": 4, "text_dim": 16, "freq_dim": 16, "ffn_dim": 32, **_HEADS}


def _wan(sizes: Mapping[str, int]) -> tuple[Any, ...]:
    reader = transformers.UMT5Config(
        vocab_size=400, d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2
    )
    return (
        diffusers.WanTransformer3DModel(out_channels=4, **_SIZES | {**sizes}),
        diffusers.AutoencoderKLWan(2, z_dim=4, dim_mult=[1] * 4, num_res_blocks=1, **_LATENTS),
        transformers.UMT5EncoderModel(reader),
    )


def _minimax() -> tuple[Any, ...]:
    text = {"hidden_size": 16, "intermediate_size": 8, "vocab_size": 400, "head_dim": 8}
    text |= {"num_hidden_layers": 51, "num_attention_heads": 1, "num_key_value_heads": 1}
    text["rope_parameters"] = {"rope_type": "default", "mrope_section": [2, 1, 1]}
    vision = {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 1}
    vision |= {"out_hidden_size": 16, "deepstack_visual_indexes": []}
    return (
        diffusers.MiniMaxH3Transformer3DModel(
            hidden_size=48,
            num_refiner_layers=1,
            time_embed_hidden_dim=16,
            time_embed_dim=16,
            rope_freq_dim=4,
            **_SIZES,
        ),
        diffusers.AutoencoderKLMiniMaxH3(
            latent_channels=4,
            block_out_channels=(4, 4, 4, 4),
            layers_per_block=1,
            spatial_downsample_factors=(2, 2, 2, 1),
            temporal_downsample_factors=(1, 2, 2, 1),
            norm_num_groups=2,
            decoder_num_layers=1,
            decoder_num_attention_heads=2,
            decoder_attention_head_dim=8,
            **_LATENTS,
        ),
        transformers.Qwen3VLModel(
            transformers.Qwen3VLConfig(text_config=text, vision_config=vision)
        ),
    )


def save(
    backbone: str, folder: Path, boundary: float | None = None, sizes: Mapping[str, int] = {}
) -> dict[str, Any]:
    """The world model's settings for it. With a `boundary`, Wan has two transformers."""
    torch.manual_seed(0)
    parts = _wan(sizes) if backbone == "wan" else _minimax()
    tokenizer = transformers.Qwen2Tokenizer().train_new_from_iterator(
        ['Pick up the red cube. {"data":"mujoco","cameras":["front","wrist"]}'] * 2,
        400,
        show_progress=False,
    )
    names = ("transformer", "vae", "text_encoder", "tokenizer")
    for name, part in zip(names, (*parts, tokenizer), strict=True):
        part.save_pretrained(folder / name)
    if boundary:
        _wan(sizes)[0].save_pretrained(folder / "transformer_2")
        (folder / "model_index.json").write_text(json.dumps({"boundary_ratio": boundary}))
    return {"backbone": backbone, "weights": str(folder)}
