"""The output of a compact backbone that knows how its cameras move."""

from collections.abc import Sequence

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from rollyard.models.training.learner import map_arrays
from rollyard.models.world.backbones.interface import Sources
from rollyard.models.world.backbones.painter import (
    FIELD,
    PACE,
    enlarged,
    mixed,
    residual,
    source_pictures,
    spread,
    through,
    to_patches,
)
from rollyard.models.world.sight import Sight, carried, centres
from rollyard.platform.records.controls import INTERVAL

_FIELDS = (2, 2, 1, 1)  # motion since the last frame, a shift of the first, height, riding along
_HEIGHT = 0.03  # m, for an output of 1
_FIRST_OUTPUTS = (2.0, 0.0, 0.0, -2.0, 0.0, 0.0, 0.0)  # four shares, and a colour
_CELL = 2  # pixels along the side of what the convolutions treat as one
_SEEN = 7 * INTERVAL + 4  # the numbers that they are given for each pixel


class GuidedPainter(nn.Module):
    """It carries the first and the last frame to where each camera now is, and mixes them.

    So a wrist view's errors do not add up: the first frame is read afresh for every chunk.
    Convolutions compare the two, choose between them and paint what neither holds.
    """

    def __init__(self, width: int, patch: int) -> None:
        super().__init__()
        self._patch, channels = patch, width // 4
        self.fields = nn.Linear(width, INTERVAL * FIELD**2 * sum(_FIELDS))
        self.intent = nn.Linear(width, (patch // _CELL) ** 2 * channels)
        self.stem = nn.Conv2d(_CELL**2 * _SEEN, channels, 3, padding=1)
        self.blocks = nn.ModuleList(residual(channels) for _ in range(2))
        self.outputs = nn.Linear(channels, INTERVAL * _CELL**2 * len(_FIRST_OUTPUTS))
        for weights in (*self.fields.parameters(), self.outputs.weight):
            nn.init.zeros_(weights)
        with torch.no_grad():
            self.outputs.bias.view(-1, len(_FIRST_OUTPUTS))[:] = torch.tensor(_FIRST_OUTPUTS)

    def compilable(self) -> list[tuple[nn.Module, str]]:
        """`grid_sample` lies between the two, and so keeps its own kernel."""
        return [(self, "_origins"), (self, "_painted")]

    def forward(self, tokens: Tensor, sources: Sources) -> Tensor:
        """`[B, T, V, h, w, width]` to latents."""
        first, last = map(Tensor.contiguous, source_pictures(sources, self._patch, tokens.shape[1]))
        in_first, in_last = self._origins(tokens, sources.sights, first)
        recalled, moved = (
            functional.grid_sample(pictures, places.flatten(1, 2), mode, "border", False)
            for pictures, places, mode in (
                (first, in_first, "bilinear"),
                (last, in_last, "bicubic"),
            )
        )
        return self._painted(tokens, last, (moved, recalled), (in_first.detach(), in_last.detach()))

    def _origins(self, tokens: Tensor, sights: Sequence[Sight], like: Tensor) -> list[Tensor]:
        """Where each pixel was in the first frame and in the last, `[N, frames, H, W, 2]`."""
        pattern = "b t v h w (f p q c) -> b t f v c (h p) (w q)"
        coarse = rearrange(self.fields(tokens), pattern, f=INTERVAL, p=FIELD, q=FIELD).float()
        motion, *others = coarse.split(_FIELDS, dim=4)
        motion, shift, height, riding = (enlarged(x, like) for x in (motion.cumsum(2), *others))

        *earlier, ahead = sights
        places = centres(like.shape[-2:], like.device)
        in_first, in_last = (
            carried(ahead, map_arrays(then, lambda x: x[:, :, -1:]), places, _HEIGHT * height)
            for then in earlier
        )
        # The fingers and what they hold ride along with a wrist camera.
        in_last = in_last + riding * (places - in_last)
        return [
            rearrange(each, "b t f v c h w -> (b t v) f h w c").contiguous()
            for each in (in_first + PACE * shift, in_last + PACE * motion)
        ]

    def _painted(
        self, tokens: Tensor, last: Tensor, read: Sequence[Tensor], origins: Sequence[Tensor]
    ) -> Tensor:
        moved, recalled = (rearrange(x, "n c (f h) w -> n f c h w", f=INTERVAL) for x in read)
        inside = [each.abs().amax(dim=-1) < 1 for each in (origins[0], origins[1][:, -1:])]
        seen = [moved.flatten(1, 2), recalled.flatten(1, 2), last, *inside]

        outputs = self._convolved(torch.cat([each.to(tokens.dtype) for each in seen], 1), tokens)
        logits, colour = outputs.float().split([4, 3], dim=2)
        painted = mixed((moved, last[:, None], recalled, colour), logits)
        return to_patches(painted.movedim(2, -1), self._patch).unflatten(0, tokens.shape[:3])

    def _convolved(self, seen: Tensor, tokens: Tensor) -> Tensor:
        """`[N, _SEEN, H, W]` to `[N, frames, outputs, H, W]`. Channels lie last in memory."""
        cells = rearrange(seen, "n c (h p) (w q) -> n h w (p q c)", p=_CELL, q=_CELL)
        intent = spread(self.intent(tokens).flatten(0, 2), self._patch // _CELL)
        features = self.stem(cells.movedim(-1, 1)).movedim(1, -1) + intent
        outputs = self.outputs(through(self.blocks, features))
        pattern = "n h w (f p q c) -> n f c (h p) (w q)"
        return rearrange(outputs, pattern, f=INTERVAL, p=_CELL, q=_CELL)
