"""Wan, through diffusers' own modules."""

from collections.abc import Sequence
from typing import Any

import torch
from diffusers import AutoencoderKLWan, WanTransformer3DModel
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
    def __init__(self, config: WorldConfig) -> None:
        super().__init__(config, WanTransformer3DModel, AutoencoderKLWan, UMT5EncoderModel)
        sizes = self.transformer.config
        if sizes.in_channels != self.vae.config.z_dim:
            raise RollyardError(f"{config.weights} is an I2V model. Give a T2V or TI2V one.")

        self.width = self.steering_width = sizes.num_attention_heads * sizes.attention_head_dim
        self._shares_views = config.views == "encoding"
        for block in self.transformer.blocks:
            block.attn1.set_processor(_attend)

    def read(self, texts: Sequence[str]) -> Text:
        rows = [functional.pad(x, (0, 0, 0, _TEXT_LENGTH - len(x))) for x in self._embedded(texts)]
        tokens = self.transformer.condition_embedder.text_embedder(torch.stack(rows))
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
        patches = self.transformer.patch_embedding
        rows = latents.flatten(2, 4).to(self._dtype)
        return functional.linear(rows, patches.weight.flatten(1), patches.bias)

    def transform(
        self, tokens: Tensor, noise: Tensor, steering: Tensor, text: Text, attention: Attention
    ) -> Tensor:
        model, (_, chunks, size, _) = self.transformer, tokens.shape
        embedder = model.condition_embedder
        waves = embedder.timesteps_proj(_TIMESTEPS * noise).to(tokens.dtype)
        level = embedder.time_embedder(waves)[:, None] + steering
        modulation = embedder.time_proj(embedder.act_fn(level))
        if chunks == 1:
            modulation = rearrange(modulation, "b 1 (p d) -> b p d", p=6)
        else:
            modulation = repeat(modulation, "b t (p d) -> b (t n) p d", n=size, p=6)

        hidden = tokens.flatten(1, 2)
        for block in model.blocks:
            hidden = block(hidden, text.tokens, modulation, attention.next_layer())
        shift, gain = (model.scale_shift_table + level[:, :, None]).chunk(2, dim=2)
        return model.norm_out(hidden).view(tokens.shape) * (1 + gain) + shift

    def estimate(self, tokens: Tensor, noisy: Tensor, noise: Tensor, sources: Sources) -> Tensor:
        # Wan reads a patch channel by channel, and writes it pixel by pixel.
        rows = self.transformer.proj_out(tokens).float()
        velocity = rearrange(rows, "... (p c) -> ... (c p)", p=self._patch**2).reshape(noisy.shape)
        return noisy - noise.view(-1, 1, 1, 1, 1, 1) * velocity

    def _compress(self, video: Tensor) -> Tensor:
        return self.vae.encode((2 * video - 1).to(self.vae.dtype)).latent_dist.mode()

    def _expand(self, latents: Tensor) -> Tensor:
        return (self.vae.decode(latents).sample + 1) / 2

    def _hidden(self, words: Tensor) -> Tensor:
        return self.reader(words).last_hidden_state


def _attend(
    layer: Any, hidden: Tensor, text: None, mask: None, attention: LayerAttention
) -> Tensor:
    """A block hands on whatever it is given as its rotary embedding."""
    query, key = layer.norm_q(layer.to_q(hidden)), layer.norm_k(layer.to_k(hidden))
    return merge_heads(layer, attention(*split_heads(layer, query, key, layer.to_v(hidden))))
