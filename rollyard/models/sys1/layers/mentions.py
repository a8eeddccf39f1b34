"""Points at what each word of the instruction names, and lets each aim choose among those.

A few hundred scenes of a task can be learned by heart sooner than its sentences can be understood.
Pointing at a name is learned from every task at once, which leaves only the choice of a name.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from rollyard.models.sys1.backbones.interface import AIMS, Reading
from rollyard.models.sys1.config import Sys1Config
from rollyard.models.sys1.layers.pointer import Pointing

_LAYERS = 2
_OWN_LEAD = 5.0  # so that a checkpoint which gains this layer goes on much as it did


@dataclass(frozen=True)
class Mentioned:
    """Of L words, which count from the last."""

    words: Pointing
    choices: Tensor  # fp32 [B, AIMS, 1 + L] log-probabilities; the first is of no word


class Mentions(nn.Module):
    def __init__(self, config: Sys1Config) -> None:
        super().__init__()
        width, gelu = config.width, partial(functional.gelu)
        layer = nn.TransformerEncoderLayer(
            width, config.heads, width, 0.0, gelu, batch_first=True, norm_first=True
        )
        self.found = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.layers = nn.TransformerEncoder(
            layer, _LAYERS, nn.LayerNorm(width), enable_nested_tensor=False
        )
        self.choose = nn.Linear(width, width + 1)
        self.back = nn.Linear(width, width, bias=False)
        self.choose.weight.data *= 0.1
        self.back.weight.data *= 0.05

    def forward(
        self, reading: Reading, first: int, point: Callable[[Tensor], Pointing]
    ) -> tuple[Reading, Mentioned]:
        """The reading, told where each named thing is. Its words begin at token `first`."""
        assert reading.names is not None
        words, end = point(reading.names), first + reading.names.shape[1]
        told, seen = reading.tokens.tensor_split([end], dim=1)
        padding = reading.padding[:, :end]
        found = functional.pad(self.found(words.tokens), (0, 0, first, 0))
        thought = self.layers(told + found, None, padding)

        keys, own = self.choose(thought[:, :AIMS]).split([thought.shape[-1], 1], dim=-1)
        scores = (keys @ thought[:, first:].mT).float() / thought.shape[-1] ** 0.5
        scores = scores.masked_fill(padding[:, None, first:], -1e4)
        choices = torch.cat([own.float() + _OWN_LEAD, scores], dim=-1).log_softmax(dim=-1)

        tokens = torch.cat([told + self.back(thought), seen], dim=1)
        return replace(reading, tokens=tokens, aims=tokens[:, :AIMS]), Mentioned(words, choices)


def with_chosen(pointing: Pointing, mentioned: Mentioned) -> Pointing:
    """Each aim becomes a blend of its own pointing and that of the words which it chose."""
    shares = mentioned.choices.exp()

    def blend(own: Tensor, words: Tensor) -> Tensor:
        weights = (shares[:, None] if own.ndim == 4 else shares).to(own.dtype)
        aims, rest = own.tensor_split([AIMS], dim=-2)
        return torch.cat([weights[..., :1] * aims + weights[..., 1:] @ words, rest], dim=-2)

    words = mentioned.words
    return Pointing(
        heat=(blend(pointing.heat.exp(), words.heat.exp()) + 1e-20).log(),
        points=blend(pointing.points, words.points),
        in_view=blend(pointing.in_view, words.in_view),
        tokens=blend(pointing.tokens, words.tokens),
        grasps=blend(pointing.grasps, words.grasps),
    )
