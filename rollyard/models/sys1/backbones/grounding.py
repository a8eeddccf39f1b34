"""Finds the names in an instruction and the objects in each view, and marks which fit which.

A pretrained detector scores each pair. The rest of the network sees only those scores, so it
handles a name that it has never met like any other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional

from rollyard.models.sys1.backbones.compact_inputs import NAMES, SPOTS, CompactInputs, Findings
from rollyard.models.sys1.backbones.interface import AIMS, Spotting
from rollyard.models.sys1.backbones.words import split_words
from rollyard.models.sys1.config import Sys1Config
from rollyard.models.sys1.prompt import Prompt

if TYPE_CHECKING:
    from rollyard.models.sys1.backbones.detector import Detector

_REACH = 0.08  # of half a view: how far around its centre a mark spreads
_LEAST_CHANCE = 0.2  # that a cell holds an object's centre
_DOUBTFUL, _SPREAD = -5.0, 2.5  # a score between a right and a wrong object's, and its noise
_MARKS = 3  # for each name: its share of all views, its share of one view, and its score alone


@dataclass(frozen=True)
class Marks:
    """What to add to the backbone's features."""

    cells: Tensor  # [B, V, G, C]
    words: Tensor  # [B, L, D]
    shares: Tensor  # fp32 [B, V, NAMES, G]


class Grounding(nn.Module):
    def __init__(self, config: Sys1Config, cell_width: int, views: int) -> None:
        super().__init__()
        width = config.width
        self.detector: Detector | None = None  # training needs none
        layer = nn.TransformerEncoderLayer(
            width, config.heads, width, 0.0, partial(functional.gelu), batch_first=True
        )
        self.reader, self.in_name = layer, nn.Linear(width, 1)
        self.objects = nn.Sequential(
            nn.Linear(cell_width, 2 * cell_width), nn.GELU(), nn.Linear(2 * cell_width, 4)
        )
        self.paint = nn.Linear(NAMES * _MARKS, cell_width, bias=False)
        self.named = nn.Sequential(
            nn.Linear(cell_width + views * _MARKS, width),
            nn.GELU(),
            last := nn.Linear(width, width),
        )
        self.slots = nn.Parameter(0.05 * torch.randn(NAMES, width))
        self.follows = nn.Linear(width, NAMES)
        # Added to a trained checkpoint, it changes little at first.
        for each in (self.paint, last, self.follows):
            each.weight.data *= 0.1

    def forward(
        self, inputs: CompactInputs, words: Tensor, cells: Tensor, centres: Tensor
    ) -> tuple[Spotting, Marks]:
        """From `words` `[B, L, D]` and `cells` `[B, V, G, C]`, which have not met yet."""
        padding = inputs.text == 0
        padding = padding & ~padding.all(dim=1, keepdim=True)
        in_name = self.in_name(self.reader(words, src_key_padding_mask=padding))[..., 0]
        chances, offsets, sizes = self.objects(cells).float().split([1, 2, 1], dim=-1)
        circles = torch.cat([centres + offsets / 4, (sizes - 2).exp()], dim=-1)
        spotting = Spotting(in_name.float(), chances[..., 0] - 3, circles)
        findings = inputs.findings or self._look(inputs.prompts, spotting)
        return spotting, self._marks(findings, cells, centres)

    def leads(self, aims: Tensor, marks: Marks) -> Tensor:
        """What to add to the pointer's scores `[B, V, AIMS, G]`. Each aim picks a name."""
        assert aims.shape[1] == AIMS
        return 4 * functional.softplus(self.follows(aims).float() - 1)[:, None] @ marks.shares

    def _marks(self, findings: Findings, cells: Tensor, centres: Tensor) -> Marks:
        seen = findings.seen[:, None] & findings.asked[..., None, None]  # [B, NAMES, V, SPOTS]
        scores = ((findings.scores - _DOUBTFUL) / _SPREAD).masked_fill(~seen, -1e4)
        of_all = (2 * scores).flatten(2).softmax(dim=-1).view_as(scores)
        marks = torch.stack([of_all, (2 * scores).softmax(dim=-1), scores.sigmoid()], dim=-1)
        marks = marks * seen[..., None]

        apart = (findings.places[..., None, :] - centres).square().sum(dim=-1)
        bells = (-apart / (2 * _REACH**2)).exp()  # [B, V, SPOTS, G]
        maps = torch.einsum("bnvkm,bvkg->bvgnm", marks, bells)
        looks = torch.einsum("bvgn,bvgc->bnc", maps[..., 0].to(cells.dtype), cells) / 3
        best = 2 * marks.amax(dim=3).flatten(2).to(cells.dtype)
        names = self.named(torch.cat([looks, best], dim=-1)) + self.slots

        slots = findings.slots[..., None] == torch.arange(1, NAMES + 1, device=cells.device)
        return Marks(
            cells=self.paint(6 * maps.flatten(3).to(cells.dtype)),
            words=(slots & findings.asked[:, None]).to(cells.dtype) @ names,
            shares=maps[..., :2].mean(dim=-1).mT,
        )

    def _look(self, prompts: Sequence[Prompt], spotting: Spotting) -> Findings:
        from rollyard.models.sys1.backbones.detector import crop_of

        assert self.detector, "Sys1.load gives it one"
        circles, seen = _peaks(spotting)
        slots = torch.zeros(spotting.in_name.shape, dtype=torch.long)
        asked = torch.zeros(len(prompts), NAMES, dtype=torch.bool)
        flags, said, crops, owners = (spotting.in_name > 0).tolist(), [], [], []
        for row, prompt in enumerate(prompts):
            said.append(names := _names(prompt, flags[row]))
            for slot, (_, words) in enumerate(names):
                slots[row, words], asked[row, slot] = slot + 1, True
            for view, spot in seen[row].nonzero().tolist():
                if names and (pixels := prompt.views[view]) is not None:
                    crops.append(crop_of(pixels, *circles[row, view, spot].tolist()))
                    owners.append((row, view, spot))

        scores, seen = torch.zeros(len(prompts), NAMES, *seen.shape[1:]), torch.zeros_like(seen)
        texts = sorted({text for names in said for text, _ in names})
        table = self.detector.scores(crops, texts).cpu() if crops else ()
        for (row, view, spot), own in zip(owners, table, strict=True):
            columns = [texts.index(text) for text, _ in said[row]]
            scores[row, : len(columns), view, spot], seen[row, view, spot] = own[columns], True
        parts = (slots, asked, circles[..., :2], seen, scores)
        return Findings(*(each.to(spotting.in_name.device) for each in parts))


def _peaks(spotting: Spotting) -> tuple[Tensor, Tensor]:
    """The likeliest circles `[B, V, SPOTS, 3]`, and which of them are likely at all."""
    chances, side = spotting.chances.sigmoid().cpu(), round(spotting.chances.shape[-1] ** 0.5)
    around = functional.max_pool2d(chances.unflatten(-1, (side, side)), 3, 1, 1).flatten(2)
    best, cells = (chances * (chances == around)).topk(SPOTS)
    return spotting.circles.cpu().take_along_dim(cells[..., None], dim=2), best > _LEAST_CHANCE


def _names(prompt: Prompt, in_name: Sequence[bool]) -> list[tuple[str, list[int]]]:
    """The latest few, each with the places of its words. Those count from the last word."""
    words = [word for _, text in prompt.texts for word in split_words(text)][::-1]
    runs = [[*run] for is_name, run in groupby(range(len(words)), in_name.__getitem__) if is_name]
    return [(" ".join(words[each] for each in run[::-1]), run) for run in runs[:NAMES]]
