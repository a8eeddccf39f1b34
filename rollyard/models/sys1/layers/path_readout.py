"""The trajectory readout: its queries, what it makes of them, and its loss."""

import math
from dataclasses import dataclass

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from rollyard.models.sys1.config import Sys1Config
from rollyard.platform.core.policy import HORIZON

END_EFFECTORS = 1
PATH_SIZE = 7  # the shift, the turn (rad), 1 for an open gripper, and the change of tilt (rad)

_FIELDS = 3  # position, rotation and gripper
_HUBER_WIDTH = 0.05  # of the positions' spread
# Few moments call for a turn. Under a narrower loss, the many that do not would drown them.
_TURN_WIDTH, _TURN_WEIGHT = 0.3, 4.0
_TILT_WIDTH, _TILT_WEIGHT = 0.02, 4.0  # rad
_TILT_UNIT = 0.1  # rad. In whole radians, the noise of its steps would drown the position's loss.
_BINS, _REACH, _SQUEEZE = 127, 5.0, 30.0  # bins span ±_REACH spreads, and are finest around 0
_BIN_WEIGHT = 0.3


@dataclass(frozen=True)
class Paths:
    """K whole paths in the hand's frame."""

    modes: Tensor  # [B, K] log-probabilities
    shift: Tensor  # [B, K, E, H, 3], in units of the training spread
    heading: Tensor  # [B, K, E, H, 2], the cosine and sine of the turn
    tilt: Tensor  # [B, K, E, H, 2], its change (rad)
    opening: Tensor  # [B, K, E, H], the logit of an open gripper
    bins: Tensor | None  # [B, K, E, H, 4, _BINS] log-probabilities, of the shift and the turn


class PathReadout(nn.Module):
    def __init__(self, config: Sys1Config) -> None:
        super().__init__()
        width, self._binned = config.width, config.readout == "binned"
        self.mode = nn.Parameter(torch.randn(config.modes, 1, 1, 1, width))
        self.effector = nn.Parameter(torch.zeros(END_EFFECTORS, 1, 1, width))
        self.time = nn.Parameter(torch.randn(HORIZON, 1, width))
        self.field = nn.Parameter(torch.randn(_FIELDS, width))

        self.position = nn.Linear(width, 3 * _BINS if self._binned else 3)
        self.rotation = nn.Linear(width, _BINS if self._binned else 2)
        self.tilt = nn.Parameter(torch.zeros(width, 2))
        self.gripper = nn.Linear(width, 1)
        self.likelihood = nn.Linear(width, 1)

        # An untrained model plans to stay about where it is.
        self.position.weight.data *= 0.1
        self.rotation.weight.data *= 0.1
        if not self._binned:
            self.rotation.bias.data = torch.tensor([1.0, 0])

    def queries(self) -> Tensor:
        """`[K, E * H * fields, D]`"""
        return (self.mode + self.effector + self.time + self.field).flatten(1, 3) / 2

    def forward(self, decoded: Tensor) -> Paths:
        sizes = {"e": END_EFFECTORS, "h": HORIZON, "f": _FIELDS}
        fields = rearrange(decoded, "b (k e h f) d -> f b k e h d", **sizes)
        modes = self.likelihood(fields[0].mean(dim=(2, 3)))[..., 0].float().log_softmax(dim=-1)
        shift, heading = self.position(fields[0]).float(), self.rotation(fields[1]).float()
        tilt = _TILT_UNIT * (fields[1] @ self.tilt).float()
        opening = self.gripper(fields[2])[..., 0].float()
        if not self._binned:
            return Paths(modes, shift, heading, tilt, opening, None)

        bins = torch.cat([shift, heading], dim=-1).unflatten(-1, (4, _BINS)).log_softmax(dim=-1)
        values = _bin_centre(bins.argmax(dim=-1))
        return Paths(
            modes, values[..., :3], _unit(values[..., 3] * math.pi / _REACH), tilt, opening, bins
        )


def path_errors(paths: Paths, path: Tensor) -> Tensor:
    """Position, rotation and gripper losses `[3, B, K]` against one path `[B, E, H, PATH_SIZE]`."""
    path = path[:, None]
    shift, turn, is_open, tilt = path[..., :3], path[..., 3], path[..., 4], path[..., 5:]
    gripper = functional.binary_cross_entropy_with_logits(
        paths.opening, is_open.expand_as(paths.opening), reduction="none"
    )
    if paths.bins is None:
        position = functional.smooth_l1_loss(
            paths.shift, shift.expand_as(paths.shift), beta=_HUBER_WIDTH, reduction="none"
        ).sum(dim=-1)
        # Half a turn gives the same grasp, so the nearer of the two counts.
        apart = ((paths.heading - sign * _unit(turn)).square().sum(-1) for sign in (1, -1))
        rotation = _TURN_WEIGHT * ((torch.minimum(*apart) + _TURN_WIDTH**2).sqrt() - _TURN_WIDTH)
    else:
        least = (turn + math.pi / 2) % math.pi - math.pi / 2
        wanted = _bin_of(torch.cat([shift, least[..., None] * _REACH / math.pi], dim=-1))
        losses = -_BIN_WEIGHT * paths.bins.take_along_dim(wanted[..., None], dim=-1)[..., 0]
        position, rotation = losses[..., :3].sum(dim=-1), losses[..., 3]
    rotation = rotation + _TILT_WEIGHT * functional.smooth_l1_loss(
        paths.tilt, tilt.expand_as(paths.tilt), beta=_TILT_WIDTH, reduction="none"
    ).sum(dim=-1)
    return torch.stack([position, rotation, gripper]).mean(dim=(3, 4))


def _unit(angle: Tensor) -> Tensor:
    return torch.stack([angle.cos(), angle.sin()], dim=-1)


def _bin_of(values: Tensor) -> Tensor:
    squeezed = (values * _SQUEEZE / _REACH).asinh() / math.asinh(_SQUEEZE)
    return ((squeezed.clamp(-1, 1) + 1) * (_BINS // 2)).round().long()


def _bin_centre(bins: Tensor) -> Tensor:
    return ((bins / (_BINS // 2) - 1) * math.asinh(_SQUEEZE)).sinh() * _REACH / _SQUEEZE
