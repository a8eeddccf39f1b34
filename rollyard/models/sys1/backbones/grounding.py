"""Learns which words name each aim, and asks a detector where that is."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rollyard.models.sys1.backbones.compact_inputs import LONGEST_NAME, CompactInputs
from rollyard.models.sys1.backbones.detector import Detector
from rollyard.models.sys1.backbones.interface import AIMS
from rollyard.models.sys1.config import Sys1Config

_REACH = 0.1  # of half a view: how far around its centre a finding counts
_FAINT = -6.0  # a logit between those of an object and of a bare table


class Grounding(nn.Module):
    def __init__(self, config: Sys1Config) -> None:
        super().__init__()
        self.detector = Detector(config)
        self.ends = nn.Linear(config.width, 2 * AIMS, bias=False)
        self.unnamed = nn.Linear(config.width, 1)
        self.length = nn.Parameter(torch.zeros(LONGEST_NAME))
        self.gain = nn.Parameter(torch.ones(1))

    def forward(
        self, inputs: CompactInputs, words: Tensor, aims: Tensor, views: int, centres: Tensor
    ) -> Tensor:
        """What to add to the pointer's scores `[B, V, AIMS, G]`. `words` and `aims` are tokens."""
        assert inputs.spans is not None
        shares = self._shares(words, aims, inputs.spans)
        named = shares.sum(dim=-1, keepdim=True)
        names = functional.embedding(inputs.spans.flatten(1), self.detector.names(inputs.names))
        wanted = shares @ names / named.clamp(min=1e-6)

        found = self.detector.findings(inputs.images[: len(words) * views])
        vectors, places = (each.unflatten(0, (-1, views)) for each in found)
        logits = wanted[:, None] @ vectors.mT
        apart = (places[..., None, :] - centres).square().sum(dim=-1) / (2 * _REACH**2)
        nearby = (logits[..., None] - apart[:, :, None]).logsumexp(dim=-2)
        return self.gain.float() * named[:, None] * (nearby - _FAINT)

    def _shares(self, words: Tensor, aims: Tensor, spans: Tensor) -> Tensor:
        """How likely each run of words is to be each aim's name `[B, AIMS, S]`. The rest of 1 is
        that nothing names it."""
        first, last = self.ends(words).float().mT.chunk(2, dim=1)
        lasts = functional.pad(last, (0, LONGEST_NAME - 1)).unfold(-1, LONGEST_NAME, 1)
        scores = (first[..., None] + lasts + self.length).masked_fill(spans[:, None] == 0, -1e9)
        return torch.cat([scores.flatten(2), self.unnamed(aims).float()], -1).softmax(-1)[..., :-1]
