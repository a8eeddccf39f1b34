"""Sys1: a backbone, and one query decoder that serves the choice and trajectory readouts."""

from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from rollyard.models.card import Card
from rollyard.models.sys1.backbones.compact import CompactBackbone
from rollyard.models.sys1.backbones.interface import AIMS, Reading, Spotting
from rollyard.models.sys1.batch import PLACE_SIZE, PromptBatch
from rollyard.models.sys1.layers.adapter import WAVES, NumericAdapter, with_waves
from rollyard.models.sys1.layers.channel_readout import ChannelReadout
from rollyard.models.sys1.layers.mentions import Mentioned, Mentions, with_chosen
from rollyard.models.sys1.layers.path_readout import PathReadout, Paths
from rollyard.models.sys1.layers.pointer import Pointer, Pointing, SpatialTokens
from rollyard.models.sys1.numbers import CAMERA, slot_kinds

IMPOSSIBLE = -1e9


@dataclass(frozen=True)
class Outputs:
    choices: Tensor  # [B, Q, C] log-probabilities
    paths: Paths
    pointing: Pointing  # at the aims, then at what the batch seeks
    centres: Tensor  # [G, 2] of the pointer's cells
    summaries: tuple[Tensor, ...]  # what each robot's readout makes of every prompt
    spotting: Spotting | None
    mentioned: Mentioned | None


class Sys1Network(nn.Module):
    def __init__(self, card: Card) -> None:
        super().__init__()
        config, views, kinds = card.models.sys1, len(card.data.views), slot_kinds(card)
        width, self._stop = config.width, config.learning.stop_path_gradients
        self._first_camera = kinds.index(CAMERA) if CAMERA in kinds else 0

        self.adapter = NumericAdapter(card)
        if config.is_compact:
            self.backbone: nn.Module = CompactBackbone(card)
        else:
            from rollyard.models.sys1.backbones.vlm import VlmBackbone

            self.backbone = VlmBackbone(card)
        cell_width = self.backbone.cell_width
        assert isinstance(cell_width, int)
        self.pointer = Pointer(width, cell_width, views)
        self.spatial = SpatialTokens(width, views) if config.geometry == "G2" else None
        self.aim_kinds = nn.Parameter(0.5 * torch.randn(AIMS, width))

        layer = nn.TransformerDecoderLayer(
            width, config.heads, 2 * width, 0.0, "gelu", batch_first=True, norm_first=True
        )
        self.decoder = nn.TransformerDecoder(layer, config.decoder_layers, nn.LayerNorm(width))
        self.path = PathReadout(config)
        self.choice = nn.Linear(width, width)
        self.place = nn.Linear(cell_width + PLACE_SIZE * WAVES, width, bias=False)
        self.prior_weight = nn.Parameter(torch.ones(1))
        self.bodies = nn.ModuleDict(
            {key: ChannelReadout(x, width, cell_width, views) for key, x in card.ports.items()}
        )
        self.mentions = Mentions(config) if config.mentions else None

    @property
    def readouts(self) -> list[ChannelReadout]:
        """In the order of the card's ports."""
        return cast(list[ChannelReadout], [*self.bodies.values()])

    def forward(self, batch: PromptBatch) -> Outputs:
        numbers = self.adapter(batch.numbers, batch.has_numbers)
        for index, readout in enumerate(self.readouts):
            token = readout.token(batch.channels) * (batch.port == index)[:, None]
            numbers = torch.cat([numbers[:, :1] + token[:, None], numbers[:, 1:]], dim=1)
        reading: Reading = self.backbone(batch, numbers)
        reading, pointing, mentioned = self._point(batch, reading, numbers)
        aims = pointing.tokens[:, :AIMS]
        if self.spatial:
            seen = pointing.points[:, :, :AIMS], pointing.in_view[:, :, :AIMS]
            cameras = batch.numbers.narrow(1, self._first_camera, batch.has_view.shape[1])
            aims = aims + self.spatial(*seen, cameras, batch.numbers[:, 0, 2])

        memory = torch.cat([aims + self.aim_kinds, reading.tokens], dim=1)
        padding = functional.pad(reading.padding, (AIMS, 0))
        steps, focus = self.path.queries(), aims[:, :1] + reading.aims[:, :1]
        asked = functional.embedding(batch.questions, reading.phrases) + focus / 2

        # The queries of one mode attend to each other, and a question attends to no other query.
        modes = torch.arange(len(steps), device=steps.device).repeat_interleave(steps.shape[1])
        groups = torch.cat([modes, len(steps) + torch.arange(asked.shape[1], device=steps.device)])
        apart, count = groups[:, None] != groups, len(modes)

        def decode(queries: Tensor, memory: Tensor, some: slice) -> Tensor:
            masks = {"tgt_mask": apart[some, some], "memory_key_padding_mask": padding}
            return self.decoder(queries, memory, tgt_is_causal=False, **masks)

        if self._stop and self.training:
            path = decode(steps.flatten(0, 1) + focus.detach(), memory.detach(), slice(count))
            answers = decode(asked, memory, slice(count, None))
        else:
            queries = torch.cat([steps.flatten(0, 1) + focus, asked], dim=1)
            path, answers = decode(queries, memory, slice(None)).tensor_split([count], dim=1)

        choices = self._choose(self.choice(answers), batch, reading)
        aimed = replace(reading, aims=reading.aims + aims) if mentioned else reading
        summaries = tuple(x(aimed, batch.channels, batch.has_view) for x in self.readouts)
        paths, centres = self.path(path), reading.centres
        return Outputs(choices, paths, pointing, centres, summaries, reading.spotting, mentioned)

    def _point(
        self, batch: PromptBatch, reading: Reading, numbers: Tensor
    ) -> tuple[Reading, Pointing, Mentioned | None]:
        point = partial(self.pointer, body=numbers[:, :1], has_view=batch.has_view)
        mentioned = None
        if self.mentions:
            at_words = partial(point, reading=replace(reading, leads=None))
            reading, mentioned = self.mentions(reading, AIMS + numbers.shape[1], at_words)
        sought = torch.cat([reading.aims, functional.embedding(batch.sought, reading.phrases)], 1)
        pointing = point(sought, reading)
        return reading, with_chosen(pointing, mentioned) if mentioned else pointing, mentioned

    def _choose(self, asked: Tensor, batch: PromptBatch, reading: Reading) -> Tensor:
        offered = functional.embedding(batch.candidates, reading.phrases)
        offered = offered + self.place(_place_features(batch.places, reading))

        scores = (offered @ asked[..., None])[..., 0].float() / asked.shape[-1] ** 0.5
        scores = scores + self.prior_weight.float() * reading.priors[batch.candidates]
        return scores.masked_fill(batch.candidates == 0, IMPOSSIBLE).log_softmax(dim=-1)


def _place_features(places: Tensor, reading: Reading) -> Tensor:
    """For each candidate, what its region holds and where it is. Both are zero for plain text."""
    cells, flat = reading.cells, places.flatten(1, 2)
    low, high = flat[..., None, 1:3], flat[..., None, 3:5]
    # A bell over the box, never narrower than a cell.
    size = ((high - low) / 2).clamp(min=1 / len(reading.centres) ** 0.5)
    weights = (-((reading.centres - (low + high) / 2) / size).square().sum(dim=-1)).softmax(dim=-1)

    views = torch.arange(1, cells.shape[1] + 1, device=cells.device)
    in_view = (flat[..., :1] == views).to(cells.dtype).mT[..., None]
    held = ((weights.to(cells.dtype)[:, None] @ cells) * in_view).sum(dim=1)

    where = with_waves(flat) * flat.any(dim=-1, keepdim=True)
    return torch.cat([held, where.to(cells.dtype)], dim=-1).unflatten(1, places.shape[1:3])
