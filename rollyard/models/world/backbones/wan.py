"""Wan, through diffusers' own modules."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKLWan, DiffusionPipeline, WanTransformer3DModel
from einops import rearrange, repeat
from torch import Tensor
from torch.nn import functional
from transformers import UMT5EncoderModel

from rollyard.models.world.attention import Attention, LayerAttention
from rollyard.models.world.backbones.interface import Sources, Text
from rollyard.models.world.backbones.pretrained import PretrainedBackbone, merge_heads, split_heads
from rollyard.models.world.config import WorldConfig
from rollyard.platform.core.errors import RollyardError

_TEXT_LENGTH = 512  # Wan was trained to read zeros up to this length
_TIMESTEPS = 1000
_THETA = 10_000.0


class WanBackbone(PretrainedBackbone):
    """Wan 2.2's larger models have two transformers, for high and for low noise.

    Their channels then lie side by side in each token. Both read a clean chunk, since each attends
    only to keys of its own. A noisy chunk gets the one for its level, and zeros for the other.
    """

    _boundary = 0.0  # the least noise that the first transformer takes

    def __init__(self, config: WorldConfig) -> None:
        super().__init__(config, WanTransformer3DModel, AutoencoderKLWan, UMT5EncoderModel)
        sizes = self.transformer.config
        if sizes.in_channels != self.vae.config.z_dim:
            raise RollyardError(f"{config.weights} is an I2V model. Give a T2V or TI2V one.")

        self._own_width = sizes.num_attention_heads * sizes.attention_head_dim
        self.width = self.steering_width = self._own_width * len(self.transformers)
        self._shares_views = config.views == "encoding"
        for model in self.transformers:
            for block in model.blocks:
                block.attn1.set_processor(_attend)

    def _transformers_in(self, source: str) -> tuple[str, ...]:
        folder = Path(source)
        if not folder.is_dir() or (folder / DiffusionPipeline.config_name).exists():
            self._boundary = DiffusionPipeline.load_config(source).get("boundary_ratio") or 0.0
        elif (folder / "transformer_2").exists():
            raise ValueError("It lacks the model_index.json that says when transformer_2 is used.")
        return ("transformer", "transformer_2") if self._boundary else ("transformer",)

    def read(self, texts: Sequence[str]) -> Text:
        rows = [functional.pad(x, (0, 0, 0, _TEXT_LENGTH - len(x))) for x in self._embedded(texts)]
        words = torch.stack(rows)
        embedders = (model.condition_embedder.text_embedder for model in self.transformers)
        tokens = torch.cat([embed(words) for embed in embedders], dim=-1)
        return Text(tokens, torch.ones_like(tokens[..., 0], dtype=torch.bool))

    def rates(self, rows: int, columns: int) -> Tensor:
        rope = self.transformer.rope
        sizes = (rope.t_dim, rope.h_dim, rope.w_dim)
        own = torch.block_diag(*(_THETA ** -(torch.arange(0, size, 2) / size) for size in sizes))
        rates = functional.pad(own, (0, 0, 0, 1))
        if self._shares_views:
            # The slowest pairs of h and w hardly turn within a picture, so v takes those.
            count = max(rope.h_dim // 20, 1)
            for end, pace in ((-rope.w_dim // 2, 1.0), (0, 0.5)):
                taken = torch.arange(end - count, end)
                rates[:, taken] = 0
                rates[3, taken] = pace * 0.25 ** torch.arange(count)
        return rates

    def embed(
        self, latents: Tensor, noise: Tensor, positions: Tensor, sources: Sources | None
    ) -> Tensor:
        rows = latents.flatten(2, 4).to(self._dtype)
        layers = (model.patch_embedding for model in self.transformers)
        return torch.cat([functional.linear(rows, x.weight.flatten(1), x.bias) for x in layers], -1)

    def transform(
        self, tokens: Tensor, noise: Tensor, steering: Tensor, text: Text, attention: Attention
    ) -> Tensor:
        own = [each.split(self._own_width, dim=-1) for each in (tokens, steering, text.tokens)]
        results = []
        for (model, chosen), hidden, steer, words in zip(self._chosen(noise), *own, strict=True):
            layers = [attention.next_layer() for _ in model.blocks]
            if layers[0].past is None or chosen.any():
                hidden = _transform(model, hidden, noise, steer, words, layers)
            results.append(torch.where(chosen, hidden, 0))
        return torch.cat(results, dim=-1)

    def estimate(self, tokens: Tensor, noisy: Tensor, noise: Tensor, sources: Sources) -> Tensor:
        pairs = zip(self._chosen(noise), tokens.split(self._own_width, dim=-1), strict=True)
        own = [torch.where(chosen, model.proj_out(x).float(), 0) for (model, chosen), x in pairs]
        rows = torch.stack(own).sum(dim=0)
        # Wan reads a patch channel by channel, and writes it pixel by pixel.
        velocity = rearrange(rows, "... (p c) -> ... (c p)", p=self._patch**2).reshape(noisy.shape)
        return noisy - noise.view(-1, 1, 1, 1, 1, 1) * velocity

    def _chosen(self, noise: Tensor) -> list[tuple[Any, Tensor]]:
        """Each transformer, and which examples `[B, 1, 1, 1]` are for it."""
        high = (noise >= self._boundary).view(-1, 1, 1, 1)
        return list(zip(self.transformers, (high, ~high), strict=False))

    @property
    def _dtype(self) -> torch.dtype:
        return self.transformer.patch_embedding.weight.dtype

    def _compress(self, video: Tensor) -> Tensor:
        return self.vae.encode(2 * video - 1).latent_dist.mode()

    def _expand(self, latents: Tensor) -> Tensor:
        return (self.vae.decode(latents).sample + 1) / 2

    def _hidden(self, words: Tensor) -> Tensor:
        return self.reader(words).last_hidden_state


def _transform(
    model: Any,
    tokens: Tensor,
    noise: Tensor,
    steering: Tensor,
    text: Tensor,
    layers: Sequence[LayerAttention],
) -> Tensor:
    embedder, (_, chunks, size, _) = model.condition_embedder, tokens.shape
    waves = embedder.timesteps_proj(_TIMESTEPS * noise)
    level = embedder.time_embedder(waves).type_as(tokens)[:, None] + steering
    modulation = embedder.time_proj(embedder.act_fn(level))
    if chunks == 1:
        modulation = rearrange(modulation, "b 1 (p d) -> b p d", p=6)
    else:
        modulation = repeat(modulation, "b t (p d) -> b (t n) p d", n=size, p=6)

    hidden = tokens.flatten(1, 2)
    for block, attention in zip(model.blocks, layers, strict=True):
        hidden = block(hidden, text, modulation, attention)
    shift, gain = (model.scale_shift_table + level[:, :, None]).chunk(2, dim=2)
    normed = model.norm_out(hidden.float()).view(tokens.shape)
    return (normed * (1 + gain) + shift).type_as(tokens)


def _attend(
    layer: Any, hidden: Tensor, text: None, mask: None, attention: LayerAttention
) -> Tensor:
    """A block hands on whatever it is given as its rotary embedding."""
    query, key = layer.norm_q(layer.to_q(hidden)), layer.norm_k(layer.to_k(hidden))
    return merge_heads(layer, attention(*split_heads(layer, query, key, layer.to_v(hidden))))
