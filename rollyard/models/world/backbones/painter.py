"""The compact backbone's output: pixels that are mostly copied, and so stay sharp."""

from collections.abc import Sequence

import torch
from einops import rearrange, repeat
from torch import Tensor, nn
from torch.nn import functional

from rollyard.models.world.backbones.interface import Sources
from rollyard.platform.records.controls import INTERVAL

FIELD = 2  # motion vectors along a token's side
PACE = 0.05  # of half a picture's height in one frame, for an output of 1
_FIRST_SHARES = (2.0, 0.0, -2.0, -2.0)


def to_patches(frames: Tensor, size: int) -> Tensor:
    return rearrange(frames, "... f (h p) (w q) c -> ... h w (f p q c)", p=size, q=size)


def to_frames(patches: Tensor, size: int) -> Tensor:
    pattern = "... h w (f p q c) -> ... f (h p) (w q) c"
    return rearrange(patches, pattern, f=INTERVAL, p=size, q=size)


def last_picture(latents: Tensor, size: int) -> Tensor:
    """Of each chunk and view, `[..., 3, H, W]`."""
    last = latents.unflatten(-1, (INTERVAL, -1))[..., -1, :]
    return rearrange(last, "... h w (p q c) -> ... c (h p) (w q)", p=size, q=size)


def source_pictures(sources: Sources, size: int, chunks: int) -> list[Tensor]:
    """The first frame and the last, for each chunk and view `[B × T × V, 3, H, W]`."""
    return [
        repeat(last_picture(each, size), "b v c h w -> (b t v) c h w", t=chunks)
        for each in (sources.first, sources.last)
    ]


class Painter(nn.Module):
    """A pixel mixes the last frame moved, the last frame, the first frame, and a new colour.

    The first frame brings back what the arm has hidden from a fixed camera.
    """

    def __init__(self, width: int, patch: int) -> None:
        super().__init__()
        self._patch = patch
        self.motion = nn.Linear(width, INTERVAL * FIELD**2 * 2)
        self.colour = nn.Linear(width, INTERVAL * patch**2 * 3)
        self.shares = nn.Linear(width, INTERVAL * (patch // 2) ** 2 * len(_FIRST_SHARES))
        for weights in self.parameters():
            nn.init.zeros_(weights)
        self.shares.bias.data.view(-1, len(_FIRST_SHARES))[:] = torch.tensor(_FIRST_SHARES)

    def compilable(self) -> list[tuple[nn.Module, str]]:
        return [(self, "forward")]

    def forward(self, tokens: Tensor, sources: Sources) -> Tensor:
        """`[B, T, V, h, w, width]` to latents."""
        count, chunks, views = tokens.shape[:3]
        first, last = source_pictures(sources, self._patch, chunks)

        def field(head: nn.Module, side: int) -> Tensor:
            """`[N, frames, channels, H, W]`"""
            pattern = "b t v h w (f p q c) -> (b t v) (f c) (h p) (w q)"
            coarse = rearrange(head(tokens), pattern, f=INTERVAL, p=side, q=side).float()
            return coarse.unflatten(1, (INTERVAL, -1))

        moved = moved_by(last, enlarged(field(self.motion, FIELD).cumsum(dim=1), last))
        choices = (moved, last[:, None], first[:, None], field(self.colour, self._patch))
        painted = mixed(choices, enlarged(field(self.shares, self._patch // 2), last))
        return to_patches(painted.movedim(2, -1), self._patch).unflatten(0, (count, chunks, views))


def mixed(choices: Sequence[Tensor], logits: Tensor) -> Tensor:
    """Pictures `[N, frames, 3, H, W]`, each by its share of `[N, frames, choices, H, W]`."""
    shares = logits.softmax(dim=2).split(1, dim=2)
    painted = shares[0] * choices[0]
    for share, choice in zip(shares[1:], choices[1:], strict=True):
        painted = torch.addcmul(painted, share, choice)
    return painted


def enlarged(coarse: Tensor, like: Tensor) -> Tensor:
    """Bilinear, as two matrix products. torch's own kernel is slow on many small planes."""
    down, across = (
        functional.interpolate(torch.eye(old, device=like.device)[None], new, mode="linear")[0]
        for old, new in zip(coarse.shape[-2:], like.shape[-2:], strict=True)
    )
    return down.T @ (coarse @ across)


def moved_by(pictures: Tensor, motion: Tensor) -> Tensor:
    """`[N, 3, H, W]`, read for each frame at the offsets `[N, frames, 2, H, W]`."""
    rows, columns = pictures.shape[2:]
    down, across = (torch.linspace(-1, 1, n, device=motion.device) for n in (rows, columns))
    x = across + PACE * rows / columns * motion[:, :, 0]
    y = down[:, None] + PACE * motion[:, :, 1]
    # Bilinear reading would blur a little more with every chunk of a rollout.
    moved = functional.grid_sample(
        pictures, torch.stack([x, y], dim=-1).flatten(1, 2), "bicubic", "border", True
    )
    return rearrange(moved, "n c (f h) w -> n f c h w", h=rows)


def residual(channels: int) -> nn.Module:
    one, two = (nn.Conv2d(channels, channels, 3, padding=1, bias=False) for _ in range(2))
    return nn.Sequential(nn.SiLU(), one, nn.SiLU(), two)


def through(blocks: nn.ModuleList, features: Tensor) -> Tensor:
    """Residual blocks, on `[N, h, w, channels]`."""
    features = features.movedim(-1, 1)
    for block in blocks:
        features = features + block(features)
    return features.movedim(1, -1)


def spread(features: Tensor, side: int) -> Tensor:
    """Shares out the channels of `[N, h, w, C]` among cells that are `side` times finer."""
    return rearrange(features, "n h w (p q c) -> n (h p) (w q) c", p=side, q=side)
