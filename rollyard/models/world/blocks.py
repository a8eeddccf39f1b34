"""Transformer blocks that actions modulate, with rotary positions on four axes."""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional


def rotary_angles(positions: Tensor, head_width: int) -> Tensor:
    """From (t, h, w, v) of each token `[N, 4]`, angles `[N, head_width / 2]`, a quarter an axis."""
    count = head_width // 8
    rates = 24.0 ** -(torch.arange(count, device=positions.device) / count)
    return (positions[..., None] * rates).flatten(1)


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self._heads = heads
        self.norm = nn.LayerNorm(width, elementwise_affine=False)
        self.modulation = nn.Linear(width, 6 * width)
        self.project_in = nn.Linear(width, 3 * width)
        self.project_out = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 3 * width), nn.GELU(), nn.Linear(3 * width, width)
        )
        nn.init.zeros_(self.modulation.weight)
        nn.init.zeros_(self.modulation.bias)

    def forward(self, tokens: Tensor, condition: Tensor, angles: Tensor, readable: int) -> Tensor:
        """Only the first `readable` tokens are attended to."""
        gain, shift, gate, mlp_gain, mlp_shift, mlp_gate = self.modulation(condition)[
            :, None
        ].chunk(6, -1)

        projected = self.project_in(self.norm(tokens) * (1 + gain) + shift)
        query, key, value = rearrange(projected, "b n (p h d) -> p b h n d", p=3, h=self._heads)
        query, key = _rotate(query, angles), _rotate(key, angles)
        mixed = functional.scaled_dot_product_attention(
            query, key[:, :, :readable], value[:, :, :readable]
        )
        tokens = tokens + (1 + gate) * self.project_out(rearrange(mixed, "b h n d -> b n (h d)"))
        return tokens + (1 + mlp_gate) * self.mlp(self.norm(tokens) * (1 + mlp_gain) + mlp_shift)


def _rotate(heads: Tensor, angles: Tensor) -> Tensor:
    first, second = heads.chunk(2, dim=-1)
    cosine, sine = angles.cos().to(heads.dtype), angles.sin().to(heads.dtype)
    return torch.cat([first * cosine - second * sine, first * sine + second * cosine], dim=-1)
