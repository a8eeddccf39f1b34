"""What the world model needs of a video backbone."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from rollyard.models.world.attention import Attention
from rollyard.models.world.sight import Sight


@dataclass(frozen=True)
class Text:
    tokens: Tensor  # [B, L, D]
    present: Tensor  # bool [B, L]


@dataclass(frozen=True)
class Sources:
    """Clean latents `[B, V, h, w, C]` that a backbone may copy from."""

    first: Tensor
    last: Tensor
    sights: tuple[Sight, ...] = ()  # if guided: of those two chunks, and then of the noisy ones
    steering: Tensor | None = None  # [B, T, width], of the noisy chunks
    homographies: Tensor | None = None  # with `channels`: the survey's, of the noisy chunks
    earlier: Tensor | None = None  # with a memory: its frames, uint8 [B, memory, V, H, W, 3]


class Backbone(nn.Module, ABC):
    """Latents are `[B, T, V, h, w, C]`, a row of C for each token, and tokens `[B, T, n, width]`.

    `noise` `[B]` runs from 0 for clean latents to 1 for pure noise.
    """

    width: int
    steering_width: int
    stride: int  # pixels along a token's side

    def compilable(self) -> list[tuple[nn.Module, str]]:
        return []

    @abstractmethod
    def read(self, texts: Sequence[str]) -> Text: ...

    @abstractmethod
    def encode(self, frames: Tensor) -> Tensor:
        """A chunk and the frame before it, uint8 `[N, 5, H, W, 3]`, to `[N, h, w, C]`."""

    @abstractmethod
    def decode(self, latents: Tensor, before: Tensor) -> Tensor:
        """`[N, h, w, C]` and the frame before, to `[N, 4, H, W, 3]` in 0 .. 1."""

    @abstractmethod
    def rates(self, rows: int, columns: int) -> Tensor:
        """`[4, D / 2]`: how far each pair of a head's channels turns for a step in t, h, w or v."""

    @abstractmethod
    def embed(
        self, latents: Tensor, noise: Tensor, positions: Tensor, sources: Sources | None
    ) -> Tensor:
        """Clean latents come without `sources`."""

    @abstractmethod
    def transform(
        self, tokens: Tensor, noise: Tensor, steering: Tensor, text: Text, attention: Attention
    ) -> Tensor:
        """`steering` `[B, T, steering_width]` joins the noise level in each chunk's AdaLN."""

    @abstractmethod
    def estimate(self, tokens: Tensor, noisy: Tensor, noise: Tensor, sources: Sources) -> Tensor:
        """The clean latents, in fp32."""

    @abstractmethod
    def error(self, estimate: Tensor, wanted: Tensor, noise: Tensor, last: Tensor) -> Tensor:
        """The flow-matching loss of each example `[B]`. `last` is the true chunk before."""


WAVES = 6


def waves(values: Tensor) -> Tensor:
    """Of values in about 0 .. 1, `[..., 2 × WAVES]`."""
    angles = values[..., None] * math.pi * 2.0 ** (torch.arange(WAVES, device=values.device) - 1)
    return torch.cat([angles.sin(), angles.cos()], dim=-1)
