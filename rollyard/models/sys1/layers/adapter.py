"""The numeric adapter: a token for each row of numbers."""

import torch
from torch import Tensor, nn

from rollyard.models.card import Card
from rollyard.models.sys1.numbers import ROW_SIZE, slot_kinds

WAVES = 5  # features that `with_waves` makes of each number


def with_waves(values: Tensor) -> Tensor:
    """Each number with two periods of it, in which a millimetre survives bf16."""
    angles = torch.cat([3 * values, 12 * values], dim=-1)
    return torch.cat([values, angles.sin() / 2, angles.cos() / 2], dim=-1)


def with_names(tokens: Tensor, objects: Tensor, phrases: Tensor) -> Tensor:
    """Adds the names of a privileged model's objects to their slots, which come last."""
    names = nn.functional.pad(objects, (tokens.shape[1] - objects.shape[1], 0))
    return tokens + nn.functional.embedding(names, phrases) * (names > 0)[..., None]


class NumericAdapter(nn.Module):
    def __init__(self, card: Card) -> None:
        super().__init__()
        kinds, width, size = slot_kinds(card), card.models.sys1.width, WAVES * ROW_SIZE
        present = sorted(set(kinds))
        self.kinds: Tensor
        self.register_buffer("kinds", torch.tensor([present.index(k) for k in kinds]), False)

        self.read = nn.Parameter(torch.randn(len(present), size, width) / size**0.5)
        self.bias = nn.Parameter(torch.zeros(len(kinds), width))
        self.out = nn.Sequential(nn.GELU(), nn.Linear(width, width))

    def forward(self, rows: Tensor, filled: Tensor) -> Tensor:
        """`[B, S, ROW_SIZE]` to `[B, S, D]`, zero where a slot is empty."""
        features = with_waves(rows).to(self.read.dtype)
        hidden = torch.einsum("bsf,sfd->bsd", features, self.read[self.kinds]) + self.bias
        return (hidden + self.out(hidden)) * filled[..., None]
