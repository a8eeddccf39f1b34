"""The output of a compact backbone that learns for itself how things and cameras move."""

import torch
from einops import rearrange, repeat
from torch import Tensor, nn
from torch.nn import functional

from rollyard.models.vision import to_unit_range
from rollyard.models.world.backbones.interface import Sources
from rollyard.models.world.backbones.painter import (
    PACE,
    enlarged,
    last_picture,
    mixed,
    residual,
    spread,
    through,
    to_frames,
    to_patches,
)
from rollyard.models.world.backbones.rigid_parts import RigidParts
from rollyard.models.world.config import WorldConfig
from rollyard.models.world.sight import centres
from rollyard.models.world.survey import origins
from rollyard.platform.records.controls import INTERVAL

_COARSE, _FINE = 4, 2  # pixels along the side of a cell, for motion and for colour
# Logits: of the last frame moved, the first frame moved, the last as it is, and each of the rest.
_FIRST_SHARES, _SELDOM = (2.0, -1.0, 1.0), -2.0
_MARKS = 8
_SEEN = 7  # pictures that the coarse convolutions are given
_FIELDS = (2, 2, 1)  # own motion, a shift of the first frame, and how far it follows the survey
_FURTHEST = 3.0  # half views from the middle, for a place near the horizon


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
    """Coarse convolutions move the last frame and the first. Fine ones choose, and mend the result.

    It reads no calibration. The survey says how a whole view has moved, and the convolutions how
    much of that each place follows. Features are `[N, h, w, channels]`.
    """

    def __init__(self, config: WorldConfig) -> None:
        super().__init__()
        width, patch, channels = config.width, config.patch, config.channels
        self._patch, wide = patch, 2 * channels
        self.marks = _Marks(width)

        self.intent = nn.Linear(width, (patch // _COARSE) ** 2 * wide)
        self.coarse_stem = nn.Linear(_SEEN * 3 * _COARSE**2 + 3 * _MARKS + 4, wide)
        self.coarse = nn.ModuleList(residual(wide) for _ in range(2))
        self.motion = nn.Linear(wide, INTERVAL * sum(_FIELDS))
        self.rigid = RigidParts(config.rigid, wide) if config.rigid else None

        self.finer = nn.Linear(wide, (_COARSE // _FINE) ** 2 * channels)
        pictures = 2 * INTERVAL + 2 + config.memory
        self.fine_stem = nn.Linear(pictures * 3 * _FINE**2 + 3 * _MARKS, channels)
        self.fine = nn.ModuleList(residual(channels) for _ in range(2))
        first_outputs = (*_FIRST_SHARES, *[_SELDOM] * (2 + config.memory), 0.0, 0.0, 0.0)
        self.outputs = nn.Linear(channels, INTERVAL * len(first_outputs) * _FINE**2)

        for weights in (*self.motion.parameters(), self.outputs.weight):
            nn.init.zeros_(weights)
        biases = self.outputs.bias.data.view(INTERVAL, -1, _FINE**2)
        biases[:] = torch.tensor(first_outputs)[:, None]

    def compilable(self) -> list[tuple[nn.Module, str]]:
        """`grid_sample` lies between the last two, and so keeps its own kernel."""
        return [(self, "_surveyed"), (self, "_origins"), (self, "_painted")]

    def forward(self, tokens: Tensor, sources: Sources) -> Tensor:
        """`[B, T, V, h, w, width]` to latents."""
        assert sources.steering is not None and sources.homographies is not None
        shape, tokens = tokens.shape[:3], tokens.flatten(0, 2)
        steering = repeat(sources.steering, "b t c -> (b t v) c", v=shape[2])
        whole = torch.cat([tokens.mean(dim=(1, 2)), steering], dim=-1)

        given = sources.first, sources.last, sources.homographies, sources.earlier
        stills, seen, places = self._surveyed(*given)
        *where, features = self._origins(tokens, whole, seen, places)
        if self.rigid:
            cuts = [*map(self.rigid.cut, stills)]
            stills = [each.rest for each in cuts]
        # Bilinear reading would blur the last frame a little more with every chunk of a rollout.
        moved = [*map(_read, stills, where, ("bicubic", "bilinear"))]
        painted = self._painted(features, whole, moved, stills)
        if self.rigid:
            painted = self.rigid(painted, features, first=cuts[1], last=cuts[0])
        return to_patches(painted.movedim(2, -1), self._patch).unflatten(0, shape)

    def _surveyed(
        self, first: Tensor, last: Tensor, homographies: Tensor, earlier: Tensor | None
    ) -> tuple[list[Tensor], Tensor, Tensor]:
        """The frames to copy from, what the coarse convolutions see, and the survey's places."""
        pictures = [last_picture(each, self._patch) for each in (last, first)]
        others = torch.cat(pictures, dim=2).roll(1, dims=1)
        before = to_frames(last, self._patch)[:, :, -2].movedim(-1, 2)
        if earlier is not None:
            pictures += to_unit_range(earlier, last).movedim(-1, 3).unbind(dim=1)
        others, before, *stills = (
            repeat(each, "b v c h w -> (b t v) c h w", t=homographies.shape[1]).contiguous()
            for each in (others, before, *pictures)
        )

        (now, start, *_), places = stills, origins(homographies.flatten(0, 2), before.shape[2:])
        places = places.clamp(-_FURTHEST, _FURTHEST)
        carried = [
            _read(each, where[:, None].movedim(2, -1), "bilinear")[:, 0]
            for each, where in zip((now, start, others), places.unbind(dim=1), strict=False)
        ]
        return stills, torch.cat([now, 2 * (now - before), now - start, *carried], dim=1), places

    def _origins(
        self, tokens: Tensor, whole: Tensor, seen: Tensor, places: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Where each pixel was in the last frame and in the first, `[N, frames, H, W, 2]`."""
        here = centres(seen.shape[2:], seen.device)
        in_last, in_first, _, last_in_first = places[:, :, None].unbind(dim=1)
        told = torch.cat([(in_last - here).div(4 * PACE).tanh(), in_first.tanh()], dim=2)[:, 0]
        told = functional.avg_pool2d(told, _COARSE).movedim(1, -1).to(whole.dtype)
        features = self.coarse_stem(torch.cat([self._cells(seen, _COARSE, whole), told], dim=-1))
        features = features + spread(self.intent(tokens), self._patch // _COARSE)
        features = through(self.coarse, features)

        fields = rearrange(self.motion(features).float(), "n h w (f c) -> n f c h w", f=INTERVAL)
        motion, shift, follows = fields.split(_FIELDS, dim=2)
        # What is near a camera moves further than the surface, and what rides with it not at all.
        fields = torch.cat([motion.cumsum(dim=1), shift, 2 * follows.sigmoid()], dim=2)
        motion, shift, follows = enlarged(fields, seen).split(_FIELDS, dim=2)
        along = torch.arange(1, 1 + INTERVAL, device=seen.device).view(-1, 1, 1, 1) / INTERVAL
        in_last = here + along * follows * (in_last - here) + PACE * motion
        in_first = last_in_first + along * (in_first - last_in_first) + PACE * shift
        return in_last.movedim(2, -1).contiguous(), in_first.movedim(2, -1).contiguous(), features

    def _painted(
        self, coarse: Tensor, whole: Tensor, moved: list[Tensor], stills: list[Tensor]
    ) -> Tensor:
        seen = torch.cat([*(each.flatten(1, 2) for each in moved), *stills], dim=1)
        features = self.fine_stem(self._cells(seen, _FINE, whole))
        features = features + spread(self.finer(coarse), _COARSE // _FINE)
        outputs = self.outputs(through(self.fine, features))

        pattern = "n h w (f c p q) -> n f c (h p) (w q)"
        outputs = rearrange(outputs, pattern, f=INTERVAL, p=_FINE, q=_FINE)
        logits, colour = outputs.float().split([3 + len(stills), 3], dim=2)
        return mixed((*moved, *(each[:, None] for each in stills), colour), logits)

    def _cells(self, pictures: Tensor, side: int, whole: Tensor) -> Tensor:
        cells = rearrange(pictures, "n c (h p) (w q) -> n h w (c p q)", p=side, q=side)
        return torch.cat([cells.to(whole.dtype), self.marks(whole, *cells.shape[1:3])], dim=-1)


def _read(pictures: Tensor, places: Tensor, mode: str) -> Tensor:
    """`[N, C, H, W]` at `[N, frames, H, W, 2]`, as `[N, frames, C, H, W]`."""
    read = functional.grid_sample(pictures, places.flatten(1, 2), mode, "border", False)
    return rearrange(read, "n c (f h) w -> n f c h w", f=places.shape[1])
