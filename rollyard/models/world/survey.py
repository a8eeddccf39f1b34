"""What stands in for a calibration: it learns from the video alone how the cameras move.

A chart is a homography from a view's pixels to the one surface that explains most of what the
views show. Which surface that is, and its coordinates, are learned with the charts.
"""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from rollyard.models.world.sight import centres, mapped
from rollyard.platform.records.controls import INTERVAL

_SLOTS = 8  # views with a chart of their own. They count from the last name, often the wrist's.
_CAMERA = (4, 2, 1)  # a quaternion, a place on the surface, and a height
_LENS, _TURN_GAIN, _PLACING_GAIN = 0.7, 0.5, 0.15
_HIDDEN, _CHANNELS = 32, 16
_SIDE = 24  # pixels along the side of the pictures that it compares
_BLURS = (1, 3, 6)  # in those pixels. Two views are first aligned by their coarsest likeness.
_NEAREST = 0.02  # of a unit homography's last row: less lies past the horizon
_ROBUST, _MARGIN, _ANCHOR = 0.05, 0.01, 0.03
_SOON, _FROM_FIRST, _ACROSS = 2.0, 0.05, 0.02  # weights, beside the error over one chunk


class Survey(nn.Module):
    """For one robot. Pictures are `[B, V, 3, H, W]`, and commands `[B, T, S]`."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.products = nn.Linear(size, 2 * _HIDDEN)
        self.cameras = nn.Linear(size + _HIDDEN, _SLOTS * sum(_CAMERA))
        self.lenses = nn.Parameter(torch.zeros(_SLOTS, 2))
        self.stands = nn.Parameter(torch.zeros(_SLOTS, 9))
        self.look = nn.Sequential(
            nn.Conv2d(3, _CHANNELS, 4, 2, 1),
            nn.GroupNorm(1, _CHANNELS),
            nn.SiLU(),
            nn.Conv2d(_CHANNELS, _CHANNELS, 4, 2, 1),
            nn.SiLU(),
            nn.Flatten(),
            nn.Linear(_CHANNELS * (_SIDE // 4) ** 2, _HIDDEN),
            nn.SiLU(),
        )
        self.placing = nn.Linear(_HIDDEN, 9)
        for weights in (*self.cameras.parameters(), *self.placing.parameters()):
            nn.init.zeros_(weights)

    def forward(self, commands: Tensor, first: Tensor) -> Tensor:
        """From the commands of the first frame, of the last and of T later ones, homographies
        `[B, T, V, 4, 3, 3]`. They take a later pixel to the last frame, to the first and to another
        view. The fourth takes a pixel of the last frame to the first."""
        charts = self._charts(commands, first.shape[1])
        back, last, later = _inverse(charts[:, :2]), charts[:, 1:2], charts[:, 2:]
        found = back[:, 1:] @ later, back[:, :1] @ later, self._others(first) @ later
        return torch.stack(torch.broadcast_tensors(*found, back[:, :1] @ last), dim=3)

    def error(self, commands: Tensor, frames: Tensor) -> Tensor:
        """Of each example `[B]`. Its chunks `[B, T, V, INTERVAL, 3, H, W]` are the episode's first
        frame and then a stretch, and `commands` are each chunk's."""
        views, pictures = frames.shape[2], _small(frames[:, :, :, -1])
        first, before, wanted = pictures[:, :1], pictures[:, 1:-1], pictures[:, 2:]
        charts = self._charts(commands, views)
        back, now = _inverse(charts), charts[:, 2:]
        # A fast turn is too long a step to find in a whole chunk, but not in its first frame.
        soon = self._charts(commands[:, 1:-1].lerp(commands[:, 2:], 1 / INTERVAL), views)

        near = _mismatch(before, back[:, 1:-1] @ now, wanted)
        near = near + _SOON * _mismatch(before, back[:, 1:-1] @ soon, _small(frames[:, 2:, :, 0]))
        far = _mismatch(first, back[:, :1] @ now, wanted)
        across = self._others(first[:, 0]) @ now.detach()
        others = (_small(first.roll(1, dims=2), _SIDE // blur) for blur in _BLURS)
        unlike = torch.stack([1 - _correlation(_read(x, across), wanted) for x in others]).sum(0)
        return near + _FROM_FIRST * far + _ACROSS * unlike

    def _charts(self, commands: Tensor, views: int) -> Tensor:
        """`[B, T, V, 3, 3]`, of pinholes above the surface. Free matrices would turn singular."""
        gate, value = _exactly(self.products, commands).chunk(2, dim=-1)
        told = _exactly(self.cameras, torch.cat([commands, functional.silu(gate) * value], dim=-1))
        told = _of_views(told.unflatten(-1, (_SLOTS, -1)), views)
        turn, place, height = told.split(_CAMERA, dim=-1)

        upright = torch.arange(4, device=told.device) == 0
        lenses = _LENS * _of_views(self.lenses, views).float().exp()
        rays = (
            _rotation(_TURN_GAIN * turn + upright)
            * functional.pad(lenses, (0, 1), value=1)[:, None]
        )
        along, depth = rays.split([2, 1], dim=-2)
        above = 1 + functional.elu(height)
        return torch.cat([above[..., None] * along + place[..., None] * depth, depth], dim=-2)

    def _others(self, first: Tensor) -> Tensor:
        """For each view, from the surface to the first frame of the view before it."""
        pictures = _small(first).flatten(0, 1)
        seen = self.look((pictures - pictures.mean((2, 3), keepdim=True)).to(self.stands.dtype))
        told = _PLACING_GAIN * _exactly(self.placing, seen).view(len(first), 1, -1, 9)
        told = told + _of_views(self.stands, first.shape[1]).float()
        # It begins with the whole surface at the view's middle, and so favours no way round.
        middle = torch.arange(9, device=told.device) == 8
        return (told + middle).unflatten(-1, (3, 3)).roll(1, dims=2)


def origins(homographies: Tensor, size: torch.Size) -> Tensor:
    """Where `[..., 3, 3]` take the pixels of a view, as `[..., 2, H, W]`."""
    unit = homographies / torch.linalg.matrix_norm(homographies, keepdim=True).clamp(min=1e-12)
    seen = mapped(unit, centres(size, unit.device))
    return seen[..., :2, :, :] / seen[..., 2:, :, :].clamp(min=_NEAREST)


def _of_views(slots: Tensor, views: int) -> Tensor:
    """From `[..., _SLOTS, C]` to `[..., views, C]`."""
    return slots.index_select(-2, torch.arange(views - 1, -1, -1, device=slots.device) % _SLOTS)


def _exactly(layer: nn.Linear, inputs: Tensor) -> Tensor:
    """bf16 would round a place by a good part of a pixel."""
    return functional.linear(inputs.float(), layer.weight.float(), layer.bias.float())


def _rotation(quaternions: Tensor) -> Tensor:
    real, axis = functional.normalize(quaternions, dim=-1)[..., None, :].split([1, 3], dim=-1)
    same = torch.eye(3, device=axis.device)
    skew = torch.linalg.cross(same.expand(*axis.shape[:-2], 3, 3), axis)
    return same + 2 * (real * skew + skew @ skew)


def _inverse(homographies: Tensor) -> Tensor:
    """Up to a factor, which a homography ignores. It is finite for a singular one too."""
    columns = homographies.mT
    return torch.linalg.cross(columns.roll(-1, dims=-2), columns.roll(-2, dims=-2))


def _small(pictures: Tensor, side: int = _SIDE) -> Tensor:
    small = functional.adaptive_avg_pool2d(pictures.flatten(0, -4), side)
    return small.unflatten(0, pictures.shape[:-3])


def _read(pictures: Tensor, homographies: Tensor) -> Tensor:
    places = origins(homographies, torch.Size((_SIDE, _SIDE)))
    pictures = pictures.expand(*places.shape[:3], -1, -1, -1).flatten(0, 2)
    places = rearrange(places, "b t v c h w -> (b t v) h w c")
    read = functional.grid_sample(pictures, places, "bilinear", "border", False)
    return read.unflatten(0, homographies.shape[:3])


def _mismatch(pictures: Tensor, homographies: Tensor, wanted: Tensor) -> Tensor:
    """Fingers ride along with a wrist camera, so a pixel may also be explained as unmoved."""
    moved, still = (
        ((each - wanted).square().sum(dim=3) + _ROBUST**2).sqrt()
        for each in (_read(pictures, homographies), pictures)
    )
    return torch.minimum(moved, still + _MARGIN).lerp(moved, _ANCHOR).mean(dim=(1, 2, 3, 4))


def _correlation(*pictures: Tensor) -> Tensor:
    """Of hues alone. Two cameras see other shades, and other parts of a dark or a white robot."""
    hues = (each - each.mean(dim=3, keepdim=True) for each in pictures)
    one, other = ((each - each.mean(dim=(4, 5), keepdim=True)).flatten(3) for each in hues)
    spreads = (one.square().mean(dim=3) + 1e-3) * (other.square().mean(dim=3) + 1e-3)
    return ((one * other).mean(dim=3) * spreads.rsqrt()).mean(dim=(1, 2))
