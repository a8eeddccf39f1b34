"""The compact backbone: words, views, a reference picture and numbers, read together."""

from contextlib import nullcontext
from functools import partial

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from rollyard.models.card import Card
from rollyard.models.sys1.backbones.compact_inputs import CompactInputs
from rollyard.models.sys1.backbones.grounding import Grounding
from rollyard.models.sys1.backbones.interface import AIMS, Reading, cell_centres
from rollyard.models.sys1.backbones.words import CAPACITY, MAX_WORDS
from rollyard.models.sys1.batch import PromptBatch
from rollyard.models.sys1.layers.adapter import WAVES, with_names, with_waves

_STRIDE = 8  # pixels along a cell; a token covers two cells by two
_GAIN, _TINT, _OFFSET = 0.15, 0.04, 0.06  # the most that training changes an image's colours


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = _convolution(channels, channels, 1)
        self.second = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.second.weight.data *= 0.1

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(self.first(features))


class _Words(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(0.5 * torch.randn(CAPACITY, width))
        self.neighbours = nn.Linear(3 * width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, ids: Tensor) -> Tensor:
        """Each word among its neighbours `[N, L, D]`."""
        present = (ids > 0)[..., None]
        words = functional.embedding(ids, self.table) * present
        padded = functional.pad(words, (0, 0, 1, 1))
        around = torch.cat([padded[:, :-2], words, padded[:, 2:]], dim=-1)
        return (words + functional.gelu(self.neighbours(around))) * present

    def gist(self, words: Tensor) -> Tensor:
        return self.norm(words.sum(dim=1))


class CompactBackbone(nn.Module):
    def __init__(self, card: Card) -> None:
        super().__init__()
        config, width, narrow = card.models.sys1, card.models.sys1.width, card.models.sys1.channels
        self.cell_width = wide = 4 * narrow
        self._stops_gradients = config.learning.stop_vision_gradients

        self.words = _Words(width)
        self.order = nn.Parameter(0.2 * torch.randn(MAX_WORDS, width))
        self.in_force = nn.Parameter(0.5 * torch.randn(width))
        self.aims = nn.Parameter(0.5 * torch.randn(AIMS, width))

        # No normalisation between convolutions: it would mix examples, or cost most of a step.
        self.vision = nn.Sequential(
            _convolution(12, narrow, 1),
            _convolution(narrow, 2 * narrow, 2),
            _Residual(2 * narrow),
            _convolution(2 * narrow, wide, 2),
            _Residual(wide),
            _Residual(wide),
        ).to(memory_format=torch.channels_last)
        self.vision_norm = nn.LayerNorm(wide)
        self.to_token = nn.Linear(4 * wide, width)
        self.to_cells = nn.Linear(width, wide)
        self.to_cells.weight.data *= 0.1
        self.where = nn.Linear(2 * WAVES, width)
        self.which_view = nn.Parameter(0.3 * torch.randn(len(card.data.views), 1, width))
        self.reference = nn.Sequential(nn.Linear(wide, width), nn.GELU(), nn.Linear(width, width))

        # With a plain GELU, torch would take its own inference path, whose masked softmax is slow.
        gelu = partial(functional.gelu)
        layer = nn.TransformerEncoderLayer(
            width, config.heads, 2 * width, 0.0, gelu, batch_first=True, norm_first=True
        )
        self.layers = nn.TransformerEncoder(
            layer, config.layers, nn.LayerNorm(width), enable_nested_tensor=False
        )

        self.grounding = Grounding(config, wide, len(card.data.views)) if config.detector else None

    def forward(self, batch: PromptBatch, numbers: Tensor) -> Reading:
        inputs = batch.inputs
        assert isinstance(inputs, CompactInputs)
        count, views = batch.has_view.shape
        phrases = self.words.gist(self.words(inputs.phrases))

        features, shift = self._see(inputs.images)
        cells, portraits = features.split([count * views, len(features) - count * views])
        side, words, spotting = cells.shape[1], self.words(inputs.text), None
        names = self.words.norm(words + functional.pad(words[:, 1:], (0, 0, 0, 1)))
        centres, order = cell_centres(side, cells.device) - shift, self.order[: words.shape[1]]
        if self.grounding:
            grids = cells.reshape(count, views, side**2, -1)
            spotting, marks = self.grounding(inputs, words + order, grids, centres)
            cells, words = cells + marks.cells.view_as(cells), words + marks.words

        coarse = self.to_token(rearrange(cells, "n (h a) (w b) c -> n (h w) (a b c)", a=2, b=2))
        where = self.where(
            with_waves(cell_centres(side // 2, cells.device) - shift).to(cells.dtype)
        )
        coarse = (coarse.unflatten(0, (count, views)) + where + self.which_view).flatten(1, 2)

        portraits = functional.pad(self.reference(portraits.mean(dim=(1, 2))), (0, 0, 1, 0))
        reference = functional.embedding(inputs.reference_of, portraits)[:, None]
        in_force = inputs.in_force[..., None]
        aims = self.aims + reference + self.words.gist(words * in_force)[:, None]
        words = words + order + in_force * self.in_force

        numbers = with_names(numbers, batch.objects, phrases)
        seen = batch.has_view.repeat_interleave(side**2 // 4, dim=1)
        always = torch.ones_like(seen[:, :AIMS])
        padding = ~torch.cat([always, batch.has_numbers, inputs.text > 0, seen], dim=1)
        tokens = self.layers(torch.cat([aims, numbers, words, coarse], 1), None, padding)

        # What the tokens learnt of the whole scene goes back to their cells.
        hints = self.to_cells(tokens[:, -coarse.shape[1] :])
        hints = rearrange(hints, "b (v h w) c -> (b v) h 1 w 1 c", v=views, h=side // 2)
        cells = rearrange(cells, "n (h a) (w b) c -> n h a w b c", a=2, b=2) + hints
        return Reading(
            tokens=tokens,
            padding=padding,
            aims=tokens[:, :AIMS],
            cells=cells.reshape(count, views, side**2, -1),
            centres=centres,
            phrases=phrases,
            priors=torch.zeros(len(phrases), device=cells.device),
            leads=self.grounding.leads(tokens[:, :AIMS], marks) if self.grounding else None,
            spotting=spotting,
            names=names,
        )

    def recomputable(self) -> list[tuple[nn.Module, str]]:
        return [(self.vision, "forward"), (self.layers, "forward")]

    def _see(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Features `[N, h, w, C]`, and how far right and down the images were moved for them."""
        steps, size = images.new_zeros(2, dtype=torch.long), images.shape[1]
        gain, offset = self.aims.new_full((1,), 1 / 64), self.aims.new_full((1,), -2)
        if self.training:
            # The cells' centres move too, so the pixels change and the geometry does not.
            steps = torch.randint_like(steps, -_STRIDE // 2, _STRIDE // 2)
            columns, rows = (torch.arange(size, device=steps.device) - steps[:, None]) % size
            images = images[:, rows[:, None], columns]
            noise = 2 * torch.rand(len(images), 1, 1, 5, device=images.device) - 1
            gain = gain * (1 + _GAIN * noise[..., :1] + _TINT * noise[..., 1:4]).to(gain.dtype)
            offset = offset + 4 * _OFFSET * noise[..., 4:].to(gain.dtype)

        pixels = torch.addcmul(offset, images.to(gain.dtype), gain)
        pixels = rearrange(pixels, "n (h a) (w b) c -> n h w (a b c)", a=2, b=2)
        with torch.no_grad() if self._stops_gradients else nullcontext():
            features = self.vision(pixels.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return self.vision_norm(features), 2 * steps / size


def _convolution(inputs: int, outputs: int, stride: int) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, 3, stride, 1)
    nn.init.kaiming_normal_(layer.weight)
    return nn.Sequential(layer, nn.ReLU(inplace=True))
