"""What every backbone gives the decoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

if TYPE_CHECKING:
    from rollyard.models.sys1.prompt import Prompt

AIMS = 2  # things that a request points at: its target, and that one's partner or hazard

# `(text,)` is read by itself. `(prompt, question)` and `(prompt, question, candidate)` continue
# the prompt with that index.
type Phrase = tuple[str | int, ...]


@dataclass(frozen=True)
class VlmInputs:
    prompts: Sequence["Prompt"]
    phrases: Sequence[Phrase]


@dataclass(frozen=True)
class Spotting:
    """What a detector is to be asked about. All are fp32."""

    in_name: Tensor  # [B, L]: the logit that a word is part of a name
    chances: Tensor  # [B, V, G]: the logit that a cell holds an object's centre
    circles: Tensor  # [B, V, G, 3]: that object's centre and radius


@dataclass(frozen=True)
class Reading:
    tokens: Tensor  # [B, N, D], with the numeric adapter's
    padding: Tensor  # bool [B, N]
    aims: Tensor  # [B, AIMS, D]
    cells: Tensor  # [B, V, G, C]: each view as a square grid, row by row
    centres: Tensor  # fp32 [G, 2] of the cells, from -1 to 1 rightward and downward
    phrases: Tensor  # [U, D]
    priors: Tensor  # fp32 [U]: a language model's own log-likelihood of a candidate, or 0
    leads: Tensor | None = None  # fp32 [B, V, AIMS, G]: where a detector would look for each aim
    spotting: Spotting | None = None
    names: Tensor | None = None  # [B, L, D]: each word with the one before it, as a phrase


def cell_centres(side: int, device: torch.device) -> Tensor:
    steps = (2 * torch.arange(side, device=device) + 1) / side - 1
    return torch.cartesian_prod(steps, steps).flip(-1)
