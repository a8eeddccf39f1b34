"""The output of a compact backbone that learns for itself how things and cameras move."""

import torch
from einops import rearrange, repeat
from torch import Tensor, nn

from rollyard.models.vision import to_unit_range
from rollyard.models.world.backbones.interface import Sources
from rollyard.models.world.backbones.painter import (
    enlarged,
    mixed,
    moved_by,
    residual,
    source_pictures,
    spread,
    through,
    to_frames,
    to_patches,
)
from rollyard.models.world.backbones.rigid_parts import RigidParts
from rollyard.models.world.config import WorldConfig
from rollyard.models.world.sight import centres
from rollyard.platform.records.controls import INTERVAL

_COARSE, _FINE = 4, 2  # pixels along the side of a cell, for motion and for colour
_FIRST_SHARES, _SELDOM = (2.0, 0.0), -2.0  # logits: of the last frame moved and still, and the rest
_MARKS = 8
_TERMS = 6  # of a whole view's motion: 1, x, y, x², xy and y², as for a plane seen in perspective


class _Marks(nn.Module):
    """Points of a view that it learns to place, such as where the hand is going.

    They stand in for a calibration, since a convolution cannot tell where a pose lies in a view.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.places = nn.Sequential(
            nn.Linear(2 * width, width), nn.SiLU(), nn.Linear(width, 2 * _MARKS)
        )
        self.sharpness = nn.Parameter(torch.linspace(0.5, 2.5, _MARKS))

    def forward(self, whole: Tensor, rows: int, columns: int) -> Tensor:
        """How near each cell is to each mark, and on which side: `[N, h, w, 3 × _MARKS]`."""
        places = self.places(whole).float().view(-1, 1, 1, 2, _MARKS)
        offsets = centres((rows, columns), whole.device).movedim(0, -1)[..., None] - places
        x, y = (offsets * self.sharpness.float().exp()).unbind(dim=-2)
        near = 1 / (1 + x * x + y * y)
        return torch.cat([near, near * x, near * y], dim=-1).to(whole.dtype)


class ConvolutionalPainter(nn.Module):
    """Coarse convolutions move the last frame. Fine ones look at the result, and mend it.

    It reads no calibration. Features are `[N, h, w, channels]`.
    """

    def __init__(self, config: WorldConfig) -> None:
        super().__init__()
        width, patch, channels = config.width, config.patch, config.channels
        self._patch, wide = patch, 2 * channels
        self.marks = _Marks(width)

        self.intent = nn.Linear(width, (patch // _COARSE) ** 2 * wide)
        self.coarse_stem = nn.Linear(3 * 3 * _COARSE**2 + 3 * _MARKS, wide)
        self.coarse = nn.ModuleList(residual(wide) for _ in range(2))
        self.motion = nn.Linear(wide, INTERVAL * 2)
        self.view_motion = nn.Linear(2 * width, _TERMS * INTERVAL * 2)
        self.rigid = RigidParts(config.rigid, wide) if config.rigid else None

        self.finer = nn.Linear(wide, (_COARSE // _FINE) ** 2 * channels)
        pictures = INTERVAL + 2 + config.memory
        self.fine_stem = nn.Linear(pictures * 3 * _FINE**2 + 3 * _MARKS, channels)
        self.fine = nn.ModuleList(residual(channels) for _ in range(2))
        first_outputs = (*_FIRST_SHARES, *[_SELDOM] * (2 + config.memory), 0.0, 0.0, 0.0)
        self.outputs = nn.Linear(channels, INTERVAL * len(first_outputs) * _FINE**2)

        for weights in (*self.motion.parameters(), *self.view_motion.parameters()):
            nn.init.zeros_(weights)
        nn.init.zeros_(self.outputs.weight)
        biases = self.outputs.bias.data.view(INTERVAL, -1, _FINE**2)
        biases[:] = torch.tensor(first_outputs)[:, None]

    def compilable(self) -> list[tuple[nn.Module, str]]:
        """`grid_sample` lies between the two, and so keeps its own kernel."""
        return [(self, "_motion"), (self, "_painted")]

    def forward(self, tokens: Tensor, sources: Sources) -> Tensor:
        """`[B, T, V, h, w, width]` to latents."""
        assert sources.steering is not None
        count, chunks, views = tokens.shape[:3]
        first, last = map(Tensor.contiguous, source_pictures(sources, self._patch, chunks))
        before = to_frames(sources.last, self._patch)[:, :, -2]
        before = repeat(before, "b v h w c -> (b t v) c h w", t=chunks)
        steering = repeat(sources.steering, "b t c -> (b t v) c", v=views)
        tokens = tokens.flatten(0, 2)
        whole = torch.cat([tokens.mean(dim=(1, 2)), steering], dim=-1)

        seen = torch.cat([last, 2 * (last - before), last - first], dim=1)
        motion, features = self._motion(tokens, whole, seen)
        stills = [last, first]
        if sources.earlier is not None:
            earlier = repeat(sources.earlier, "b m v h w c -> m (b t v) c h w", t=chunks)
            stills += to_unit_range(earlier, last).unbind()
        if self.rigid:
            cuts = [*map(self.rigid.cut, stills)]
            stills = [each.rest for each in cuts]
        painted = self._painted(features, whole, moved_by(stills[0], motion), stills)
        if self.rigid:
            painted = self.rigid(painted, features, first=cuts[1], last=cuts[0])
        return to_patches(painted.movedim(2, -1), self._patch).unflatten(0, (count, chunks, views))

    def _motion(self, tokens: Tensor, whole: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
        features = self.coarse_stem(self._cells(seen, _COARSE, whole))
        features = features + spread(self.intent(tokens), self._patch // _COARSE)
        features = through(self.coarse, features)

        x, y = centres(features.shape[1:3], features.device)
        terms = torch.stack([torch.ones_like(x), x, y, x * x, x * y, y * y], dim=-1)
        of_view = terms @ self.view_motion(whole).float().view(-1, 1, _TERMS, INTERVAL * 2)
        motion = self.motion(features).float() + of_view
        motion = rearrange(motion, "n h w (f c) -> n f c h w", f=INTERVAL)
        return enlarged(motion.cumsum(dim=1), seen), features

    def _painted(
        self, coarse: Tensor, whole: Tensor, moved: Tensor, stills: list[Tensor]
    ) -> Tensor:
        seen = torch.cat([moved.flatten(1, 2), *stills], dim=1)
        features = self.fine_stem(self._cells(seen, _FINE, whole))
        features = features + spread(self.finer(coarse), _COARSE // _FINE)
        outputs = self.outputs(through(self.fine, features))

        pattern = "n h w (f c p q) -> n f c (h p) (w q)"
        outputs = rearrange(outputs, pattern, f=INTERVAL, p=_FINE, q=_FINE)
        logits, colour = outputs.float().split([2 + len(stills), 3], dim=2)
        return mixed((moved, *(each[:, None] for each in stills), colour), logits)

    def _cells(self, pictures: Tensor, side: int, whole: Tensor) -> Tensor:
        cells = rearrange(pictures, "n c (h p) (w q) -> n h w (c p q)", p=side, q=side)
        return torch.cat([cells.to(whole.dtype), self.marks(whole, *cells.shape[1:3])], dim=-1)
