"""A number as sines and cosines, in which a linear layer finds both coarse and fine differences."""

import math

import torch
from torch import Tensor

WAVES = 6


def waves(values: Tensor) -> Tensor:
    """Of values in about 0 .. 1, `[..., 2 × WAVES]`."""
    angles = values[..., None] * math.pi * 2.0 ** (torch.arange(WAVES, device=values.device) - 1)
    return torch.cat([angles.sin(), angles.cos()], dim=-1)
