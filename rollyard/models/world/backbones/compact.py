"""A small transformer on pixel patches, trained from scratch."""

import math
from collections.abc import Sequence

import torch
from einops import rearrange
from torch import Tensor, nn

from rollyard.models.text import TextEncoder, tokenize
from rollyard.models.world.attention import Attention, LayerAttention
from rollyard.models.world.backbones.convolutional_painter import ConvolutionalPainter
from rollyard.models.world.backbones.guided_painter import GuidedPainter
from rollyard.models.world.backbones.interface import WAVES, Backbone, Sources, Text, waves
from rollyard.models.world.backbones.painter import Painter, to_frames, to_patches
from rollyard.models.world.config import WorldConfig
from rollyard.models.world.flow import softened
from rollyard.models.world.rarity import rarity
from rollyard.platform.records.controls import INTERVAL

_MOVING_WEIGHT = 4.0  # added to the weight of pixels that change
_GAIN = 30.0  # brings the pixel error to the size of the normalised state's
_PIXEL_WIDTH = 0.08  # of the robust error, in -1 .. 1


class _Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self._heads = heads
        self.norm = nn.LayerNorm(width, elementwise_affine=False)
        # Each block has its own gain on the modulation that all share, which costs few weights.
        self.gains = nn.Parameter(torch.ones(6 * width))
        self.project_in = nn.Linear(width, 3 * width)
        self.project_out = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 3 * width), nn.GELU(), nn.Linear(3 * width, width)
        )

    def forward(self, tokens: Tensor, modulation: Tensor, attention: LayerAttention) -> Tensor:
        gain, shift, gate, mlp_gain, mlp_shift, mlp_gate = (modulation * self.gains).chunk(6, -1)
        projected = self.project_in(torch.addcmul(shift, self.norm(tokens), 1 + gain))
        heads = rearrange(projected, "b t n (p h d) -> p b (t n) h d", p=3, h=self._heads)
        mixed = self.project_out(attention(*heads.unbind()).reshape(tokens.shape))
        tokens = torch.addcmul(tokens, mixed, 1 + gate)

        hidden = self.mlp(torch.addcmul(mlp_shift, self.norm(tokens), 1 + mlp_gain))
        return torch.addcmul(tokens, hidden, 1 + mlp_gate)


class CompactBackbone(Backbone):
    def __init__(self, config: WorldConfig) -> None:
        super().__init__()
        self.width = self.steering_width = width = config.width
        self.stride, self._pairs = config.patch, width // config.heads // 2
        self._learning, pixels = config.learning, INTERVAL * config.patch**2 * 3

        self.text = TextEncoder(width)
        self.clean, self.noisy = nn.Linear(pixels, width), nn.Linear(pixels, width, bias=False)
        self.noise_gain = nn.Parameter(torch.zeros(()))
        self.place, self.level = nn.Linear(6 * WAVES, width), nn.Linear(2 * WAVES, width)
        self.modulation = nn.Sequential(nn.SiLU(), nn.Linear(width, 6 * width))
        self.blocks = nn.ModuleList(_Block(width, config.heads) for _ in range(config.layers))
        self.norm = nn.LayerNorm(width)
        self.painter = _painter(config)

        for weights in (*self.modulation.parameters(), self.noisy.weight):
            nn.init.zeros_(weights)

    def compilable(self) -> list[tuple[nn.Module, str]]:
        blocks = [(each, "forward") for each in self.blocks]
        return [(self, "embed"), *blocks, *self.painter.compilable(), (self, "error")]

    def read(self, texts: Sequence[str] | Tensor) -> Text:
        tokens = texts if isinstance(texts, Tensor) else tokenize(texts)
        whole = self.text(tokens.to(self.noise_gain.device))[:, None]
        return Text(whole, torch.ones_like(whole[..., 0], dtype=torch.bool))

    def encode(self, frames: Tensor) -> Tensor:
        return to_patches(frames[:, 1:], self.stride) / 127.5 - 1

    def decode(self, latents: Tensor, before: Tensor) -> Tensor:
        return (to_frames(latents, self.stride) + 1) / 2

    def rates(self, rows: int, columns: int) -> Tensor:
        counts = [self._pairs // 8 * share for share in (1, 3, 3, 1)]
        return torch.block_diag(*(math.pi / 2 * 24.0 ** -(torch.arange(n) / n) for n in counts))

    def embed(
        self, latents: Tensor, noise: Tensor, positions: Tensor, sources: Sources | None
    ) -> Tensor:
        dtype, (_, _, _, rows, columns, _) = self.noise_gain.dtype, latents.shape
        # How a pixel moves depends on where it is in its view, which rotary positions do not say.
        where = [positions[:, 1] / rows, positions[:, 2] / columns, positions[:, 3] / 8]
        place = self.place(torch.cat([*map(waves, where)], dim=-1).to(dtype))
        if sources is None:
            return self.clean(latents.flatten(2, 4).to(dtype)) + place

        # Near pure noise the noisy video says nothing, and would only drown the rest.
        hint = latents.flatten(2, 4) * (1 - noise + self.noise_gain)[:, None, None, None]
        last = self.clean(sources.last.flatten(1, 3).to(dtype))[:, None]
        return last + self.noisy(hint.to(dtype)) + place

    def transform(
        self, tokens: Tensor, noise: Tensor, steering: Tensor, text: Text, attention: Attention
    ) -> Tensor:
        level = self.level(waves(noise).to(tokens.dtype))[:, None]
        modulation = self.modulation(steering + level + 0.1 * text.tokens)[:, :, None]
        for block in self.blocks:
            tokens = block(tokens, modulation, attention.next_layer())
        return self.norm(tokens)

    def estimate(self, tokens: Tensor, noisy: Tensor, noise: Tensor, sources: Sources) -> Tensor:
        return self.painter(tokens.unflatten(2, noisy.shape[2:5]), sources)

    def error(self, estimate: Tensor, wanted: Tensor, noise: Tensor, last: Tensor) -> Tensor:
        errors, wanted, last = (
            each.unflatten(-1, (INTERVAL, -1, 3))
            for each in (estimate - wanted, wanted, last[:, None])
        )
        moving = (wanted - last[..., -1:, :, :]).abs().amax(dim=-1, keepdim=True) > 0.1
        costs = self._cost(errors)
        if weight := self._learning.hue_weight:
            costs = costs + weight * self._cost(errors - errors.mean(dim=-1, keepdim=True))
        if weight := self._learning.rare_weight:
            costs = costs * (1 + weight * rarity(wanted))
        return _GAIN * (costs * (1 + _MOVING_WEIGHT * moving)).flatten(1).mean(dim=1)

    def _cost(self, errors: Tensor) -> Tensor:
        squares = errors.square()
        return softened(squares, _PIXEL_WIDTH) if self._learning.robust_error else squares


def _painter(config: WorldConfig) -> Painter | GuidedPainter | ConvolutionalPainter:
    if config.channels:
        return ConvolutionalPainter(config)
    return (GuidedPainter if config.guided else Painter)(config.width, config.patch)
