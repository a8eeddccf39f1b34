"""Things of a flat scene that only slide and turn. Each is known by its colour, and moved whole.

Convolutions bend what they move, a little more with every chunk. So they only push such a part,
and it is drawn afresh from the episode's first frame. Masks are `[N, parts, H, W]`.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from rollyard.models.world.backbones.painter import PACE
from rollyard.models.world.config import Colour
from rollyard.models.world.sight import centres
from rollyard.platform.records.controls import INTERVAL

_NEAR, _FAR = 35, 60  # levels from its colour: wholly a part's, and not at all
_LEAST_INERTIA = 0.01  # or a small part would spin at the least push
_HARMONICS, _ANGLES = 6, 1440
_LEAST_OVERLAP = 0.6  # with its first self, for a part to be drawn from that


class Cut(NamedTuple):
    pictures: Tensor  # [N, 3, H, W]
    masks: Tensor
    rest: Tensor  # the pictures, with their mean colour where the parts were


class _Pose(NamedTuple):
    """Turns a part by `angle` about `start`, and takes that place to `end`. Places are (x, y)."""

    start: Tensor  # [N, parts, frames, 2]
    end: Tensor
    angle: Tensor  # [N, parts, frames]


class RigidParts(nn.Module):
    def __init__(self, colours: Sequence[Colour], channels: int) -> None:
        super().__init__()
        self.colours: Tensor
        self.register_buffer("colours", torch.tensor(colours), persistent=False)
        self.pushes = nn.Linear(channels, len(colours) * INTERVAL * 4)
        for weights in self.pushes.parameters():
            nn.init.zeros_(weights)

    def cut(self, pictures: Tensor) -> Cut:
        masks = masks_of(pictures, self.colours)
        holes = _grown(masks.amax(dim=1, keepdim=True), 1)
        return Cut(pictures, masks, pictures.lerp(pictures.mean(dim=(2, 3), keepdim=True), holes))

    def forward(self, behind: Tensor, features: Tensor, first: Cut, last: Cut) -> Tensor:
        """Draws the parts onto `[N, frames, 3, H, W]`, a later one over an earlier one."""
        told = rearrange(self.pushes(features), "n h w (k f c) -> n k f c h w", f=INTERVAL, c=4)
        pushes, touch = told.float().split([3, 1], dim=3)
        pushes = pushes * (4 * touch - 1).sigmoid()  # so that what nothing touches can lie still
        cells = functional.adaptive_avg_pool2d(last.masks, (told.shape[4], told.shape[5]))
        shift, turn = _moves(cells, 4 * PACE * pushes)

        cutout, pose = _cutouts(first, last)
        pose = _Pose(pose.start, pose.end + shift, pose.angle + turn)
        for part in _placed(cutout, pose).unbind(dim=1):
            colour, cover = part.split([3, 1], dim=2)
            behind = torch.addcmul(colour, behind, 1 - cover)
        return behind


def masks_of(pictures: Tensor, colours: Tensor) -> Tensor:
    """Of pictures `[N, 3, H, W]` in -1 .. 1, and colours `[parts, 3]` in 0 .. 255."""
    apart = 127.5 * (pictures[:, None] + 1) - colours[..., None, None]
    masks = ((_FAR - apart.square().sum(dim=2).sqrt()) / (_FAR - _NEAR)).clamp(0, 1)
    return masks * _grown(-_grown(-masks, 1), 2)  # thin lines are other things' blended edges


def _grown(masks: Tensor, pixels: int) -> Tensor:
    return functional.max_pool2d(masks, 2 * pixels + 1, stride=1, padding=pixels)


def _spread(masks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each part's middle `[N, parts, 1, 2]`, and each pixel's weight and its offset from there."""
    weights = masks[:, :, None] / masks.sum(dim=(2, 3))[..., None, None, None].clamp(min=1e-6)
    places = centres(masks.shape[2:], masks.device)
    middle = (weights * places).sum(dim=(3, 4))
    return middle[:, :, None], weights, places - middle[..., None, None]


def _moves(masks: Tensor, pushes: Tensor) -> tuple[Tensor, Tensor]:
    """How far each part has shifted and turned, by each frame.

    `pushes` `[N, parts, frames, 3, h, w]` are what each cell does to its part in a frame: along x,
    along y and as a turn. They add up as forces do, so a cell need know only of the contact by it.
    """
    _, weights, arms = _spread(masks)
    inertia = (weights * arms.square()).sum(dim=(2, 3, 4))[..., None] + _LEAST_INERTIA
    along_x, along_y, turn = (pushes * weights[:, :, None]).unbind(dim=3)
    torque = arms[:, :, :1] * along_y - arms[:, :, 1:] * along_x
    totals = (each.sum(dim=(3, 4)).cumsum(dim=2) for each in (along_x, along_y, turn, torque))
    x, y, turn, torque = totals
    return torch.stack([x, y], dim=-1), turn + torque / inertia


@torch.no_grad()
def _cutouts(first: Cut, last: Cut) -> tuple[Tensor, _Pose]:
    """Each part's colour times its cover, then its cover, and the pose that the last picture shows.

    A part that the first picture does not explain, as when it began hidden, is cut from the last.
    """
    (start, *before), (end, *after) = _spread(first.masks), _spread(last.masks)
    pose = _Pose(start, end, _turn(_harmonics(*before), _harmonics(*after)))
    there = _placed(first.masks[:, :, None], pose)[:, :, 0, 0]
    both, either = (of(there, last.masks).sum(dim=(2, 3)) for of in (torch.minimum, torch.maximum))
    same = (both > _LEAST_OVERLAP * either)[..., None]

    old, new = (
        each.masks[:, :, None] * functional.pad(each.pictures, (0, 0, 0, 0, 0, 1), value=1)[:, None]
        for each in (first, last)
    )
    pose = _Pose(start.where(same[..., None], end), end, pose.angle * same)
    return old.where(same[..., None, None], new), pose


def _harmonics(weights: Tensor, arms: Tensor) -> tuple[Tensor, Tensor]:
    """The Fourier series of a part's weight around its middle, each `[N, parts, _HARMONICS]`."""
    x, y = arms[:, :, :1], arms[:, :, 1:]
    phases = y.atan2(x) * torch.arange(1, 1 + _HARMONICS, device=x.device)[:, None, None]
    sizes = weights * x.hypot(y)
    return (sizes * phases.cos()).sum(dim=(3, 4)), (sizes * phases.sin()).sum(dim=(3, 4))


def _turn(before: tuple[Tensor, Tensor], after: tuple[Tensor, Tensor]) -> Tensor:
    """The angle `[N, parts, 1]` at which two series agree best."""
    (cos, sin), (later_cos, later_sin), device = before, after, before[0].device
    angles = torch.arange(_ANGLES, device=device) * (2 * math.pi / _ANGLES)
    phases = torch.arange(1, 1 + _HARMONICS, device=device)[:, None] * angles
    along, across = later_cos * cos + later_sin * sin, later_sin * cos - later_cos * sin
    return angles[(along @ phases.cos() + across @ phases.sin()).argmax(dim=2, keepdim=True)]


def _placed(pictures: Tensor, pose: _Pose) -> Tensor:
    """From `[N, parts, C, H, W]` to `[N, parts, frames, C, H, W]`."""
    x, y = (centres(pictures.shape[3:], pictures.device) - pose.end[..., None, None]).unbind(dim=3)
    cos, sin = (each[..., None, None] for each in (pose.angle.cos(), pose.angle.sin()))
    origins = torch.stack([cos * x + sin * y, cos * y - sin * x], dim=-1)
    origins = rearrange(origins + pose.start[..., None, None, :], "n k f h w c -> (n k) (f h) w c")
    read = functional.grid_sample(pictures.flatten(0, 1), origins, align_corners=False)
    return rearrange(read, "(n k) c (f h) w -> n k f c h w", n=len(pictures), h=pictures.shape[3])
