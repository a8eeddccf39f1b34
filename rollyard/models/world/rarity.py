"""Finds the small things of a picture without a segmentation, by how rare their hue is."""

import torch
from torch import Tensor

_BINS = 17  # along each of two axes of hue. An odd number gives grey the middle of one.
_SMALL = 0.01  # of a view: a hue that covers this much has half of the weight


def rarity(pixels: Tensor) -> Tensor:
    """From 0 to 1, for each pixel of `[B, T, V, ..., 3]` in -1 .. 1, within its own view."""
    red, green, blue = pixels.float().unbind(dim=-1)
    across, down = (
        ((_BINS - 1) * (each + 2) / 4).round().clamp(0, _BINS - 1).long()
        for each in (red - green, (red + green) / 2 - blue)
    )
    hues = (_BINS * down + across).flatten(3)
    ones = torch.ones_like(hues, dtype=torch.float32)
    counts = ones.new_zeros(*hues.shape[:3], _BINS**2).scatter_add(3, hues, ones)
    shares = counts.gather(3, hues) / hues.shape[3]
    return (_SMALL / (_SMALL + shares)).view(*pixels.shape[:-1], 1)
