"""Damage like that which a long rollout does to a picture, for the model to learn to mend."""

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional

from rollyard.models.world.backbones.painter import (
    PACE,
    enlarged,
    last_picture,
    moved_by,
    to_frames,
    to_patches,
)

_BEND, _GRAIN, _MARGIN = 1.0, 6, 3  # px
_CHANGE = 0.1  # in -1 .. 1


def worn(chunk: Tensor, first: Tensor, share: float, patch: int) -> Tensor:
    """Bends, doubles and blurs `share` of the compact latents `[B, V, h, w, C]`.

    What is as in the `first` chunk is spared, since a rollout copies that and does not wear it.
    """
    frames = rearrange(to_frames(chunk, patch), "b v f h w c -> (b v) (f c) h w")
    count, _, rows, columns = frames.shape
    chance, amount = torch.rand(2, count, 1, 1, 1, device=chunk.device)
    change = (frames[:, -3:] - last_picture(first, patch).flatten(0, 1)).abs().amax(1, keepdim=True)
    near = functional.max_pool2d(change, 2 * _MARGIN + 1, 1, _MARGIN) > _CHANGE
    amount = amount * (chance < share) * near

    coarse = torch.randn(count, 5, rows // _GRAIN, columns // _GRAIN, device=chunk.device)
    bend, split, blur = enlarged(coarse, frames).split([2, 2, 1], dim=1)
    motion = torch.stack([bend + split, bend - split], dim=1) * (2 * _BEND / rows / PACE)
    bent = moved_by(frames, amount[:, None] * motion).mean(dim=1)
    soft = functional.avg_pool2d(bent, 3, 1, 1, count_include_pad=False)
    bent = bent.lerp(soft, amount * (blur + 0.7).clamp(0, 1))
    return to_patches(rearrange(bent, "(b v) (f c) h w -> b v f h w c", b=len(chunk), c=3), patch)
