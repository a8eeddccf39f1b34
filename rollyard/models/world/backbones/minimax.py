"""MiniMax-H3, through diffusers' own modules. Its audio stream stays empty."""

from collections.abc import Sequence
from typing import Any

import torch
from diffusers import AutoencoderKLMiniMaxH3, MiniMaxH3Transformer3DModel
from einops import rearrange
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import Qwen3VLModel

from rollyard.models.world.attention import Attention, LayerAttention
from rollyard.models.world.backbones.interface import Sources, Text
from rollyard.models.world.backbones.pretrained import PretrainedBackbone, merge_heads, split_heads
from rollyard.models.world.config import WorldConfig

_TEXT_LAYER = 50  # of the text encoder
_CHUNK_TIME, _CANVAS = 20 / 3, 32  # in its rotary units, where a word takes 1
_TAGS, _TEXT_TAG = 3, 1  # each noise level has AdaLN rows for video, text and audio
_PIXEL_SCALE = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))  # ImageNet's


class MiniMaxBackbone(PretrainedBackbone):
    def __init__(self, config: WorldConfig) -> None:
        super().__init__(config, MiniMaxH3Transformer3DModel, AutoencoderKLMiniMaxH3, Qwen3VLModel)
        model = self.transformer
        self.width, self.steering_width = model.config.hidden_size, model.config.time_embed_dim
        self.reader = self.reader.language_model
        for unused in (model.audio_proj_in, model.audio_proj_out):
            unused.requires_grad_(False)
        for block in model.transformer_blocks:
            block.attn.set_processor(_Attend(3 * model.config.rope_freq_dim))

    def read(self, texts: Sequence[str]) -> Text:
        model = self.transformer
        rows = [
            model.token_refiner(model.context_embedder(x)[None])[0] for x in self._embedded(texts)
        ]
        present = [torch.ones_like(row[:, 0], dtype=torch.bool) for row in rows]
        # Padding goes first, so that every text ends just before its video.
        return Text(*(pad_sequence(each, True, padding_side="left") for each in (rows, present)))

    def rates(self, rows: int, columns: int) -> Tensor:
        sizes, step = self.transformer.config, _CANVAS / (rows * columns) ** 0.5
        own = sizes.rope_theta ** -(torch.arange(sizes.rope_freq_dim) / sizes.rope_freq_dim)
        tail = sizes.attention_head_dim // 2 - 3 * sizes.rope_freq_dim
        views = 100.0 ** -(torch.arange(tail) / tail)
        return torch.block_diag(_CHUNK_TIME * own, step * own, step * own, views)

    def embed(
        self, latents: Tensor, noise: Tensor, positions: Tensor, sources: Sources | None
    ) -> Tensor:
        return self.transformer.proj_in(latents.flatten(2, 4).float()).to(self._dtype)

    def transform(
        self, tokens: Tensor, noise: Tensor, steering: Tensor, text: Text, attention: Attention
    ) -> Tensor:
        model, device = self.transformer, tokens.device
        (count, chunks, size, _), words = tokens.shape, text.tokens.shape[1]
        before = torch.arange(-words, 0, device=device)[:, None] / _CHUNK_TIME
        attention.put_text_first(before * self.rates(1, 1)[0].to(device), text.present)

        level = model.time_embedder(model.time_proj(1 - noise).float())[:, None]
        levels = torch.cat([level, level + steering], dim=1).flatten(0, 1)
        own = functional.pad(torch.arange(chunks * size, device=device) // size + 1, (words, 0))
        rows = (own + (chunks + 1) * torch.arange(count, device=device)[:, None]).flatten()
        tagged = _TAGS * rows + _TEXT_TAG * (own == 0).repeat(count)

        # Its blocks modulate a whole batch alike, so the batch goes through as one sequence.
        hidden = torch.cat([text.tokens, tokens.flatten(1, 2)], dim=1).flatten(0, 1)[None]
        for block in model.transformer_blocks:
            hidden = block(hidden, levels, tagged, (attention.next_layer(), count))
        hidden = model.norm_out(hidden, levels, rows).view(count, -1, self.width)
        return hidden[:, words:].view(tokens.shape)

    def estimate(self, tokens: Tensor, noisy: Tensor, noise: Tensor, sources: Sources) -> Tensor:
        """Its velocity points toward the data."""
        velocity = self.transformer.proj_out(tokens.float()).reshape(noisy.shape)
        return noisy + noise.view(-1, 1, 1, 1, 1, 1) * velocity

    # The VAE's own `encode` pads to 17 frames, and its `decode` takes no fewer than 22.
    def _compress(self, video: Tensor) -> Tensor:
        mean, spread = self._pixel_scale()
        moments = self.vae.quant_conv(self.vae.encoder((video - mean) / spread))
        return moments.chunk(2, dim=1)[0]

    def _expand(self, latents: Tensor) -> Tensor:
        mean, spread = self._pixel_scale()
        return self.vae.decoder(self.vae.post_quant_conv(latents)) * spread + mean

    def _hidden(self, words: Tensor) -> Tensor:
        outputs = self.reader(words, use_cache=False, output_hidden_states=True)
        return outputs.hidden_states[_TEXT_LAYER]

    @property
    def _dtype(self) -> torch.dtype:
        return self.transformer.context_embedder.weight.dtype

    def _pixel_scale(self) -> Tensor:
        return torch.tensor(_PIXEL_SCALE, device=self.vae.device)[..., None, None, None]


class _Attend:
    """A block hands on whatever it is given as its rotary embedding."""

    def __init__(self, rotated_pairs: int) -> None:
        self._rotated = 2 * rotated_pairs

    def __call__(
        self, layer: Any, hidden: Tensor, given: tuple[LayerAttention, int], mask: None
    ) -> Tensor:
        attention, count = given
        rows = hidden[0].unflatten(0, (count, -1))
        query, key, value = split_heads(layer, layer.to_q(rows), layer.to_k(rows), layer.to_v(rows))
        mixed = attention(self._paired(layer.norm_q(query)), self._paired(layer.norm_k(key)), value)
        return merge_heads(layer, mixed).view(hidden.shape)

    def _paired(self, heads: Tensor) -> Tensor:
        """Channels that turn together lie half the rotated part apart. This makes them adjacent."""
        rotated, tail = heads.tensor_split([self._rotated], dim=-1)
        return torch.cat([rearrange(rotated, "... (p d) -> ... (d p)", p=2), tail], dim=-1)
