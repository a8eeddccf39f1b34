"""Reads one robot's own state, and predicts a chunk of its own actions by flow matching.

Demonstrators go round an obstacle on either side. A regression would take the mean of the two.
"""

import torch
from torch import Tensor, nn

from rollyard.models.card import Port
from rollyard.models.sys1.backbones.interface import AIMS, Reading
from rollyard.models.sys1.layers.adapter import WAVES, with_waves

_POINTS = 32  # in each view
_BLOCKS = 4
_DRAWS = 8  # of noise for each example, which cost little beside reading its pictures
_STEPS = 10


class ChannelReadout(nn.Module):
    def __init__(self, port: Port, width: int, cell_width: int, views: int) -> None:
        super().__init__()
        self._state, self._shape = len(port.state.mean), (port.horizon, len(port.action.mean))
        wide, size = 2 * width, port.horizon * len(port.action.mean)
        self.read = nn.Sequential(nn.Linear(self._state, width), nn.GELU(), nn.Linear(width, width))
        self.gain = nn.Linear(width, views * cell_width)
        self.heat = nn.Linear(cell_width, _POINTS)
        self.summary = nn.Sequential(
            nn.Linear(views * 2 * _POINTS + AIMS * width + self._state, wide),
            nn.GELU(),
            nn.Linear(wide, wide),
        )
        self.noisy = nn.Linear(size + WAVES, wide)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(wide), nn.Linear(wide, wide), nn.GELU(), nn.Linear(wide, wide)
            )
            for _ in range(_BLOCKS)
        )
        self.clean = nn.Sequential(nn.LayerNorm(wide), nn.Linear(wide, size))

    def token(self, state: Tensor) -> Tensor:
        """From `[B, S]`, which may be padded."""
        return self.read(state[:, : self._state].to(self.heat.weight.dtype))

    def forward(self, reading: Reading, state: Tensor, has_view: Tensor) -> Tensor:
        """All that the actions depend on `[B, D]`. The words choose what to find in each view."""
        gain = self.gain(reading.aims[:, 0]).unflatten(1, (has_view.shape[1], 1, -1))
        weights = self.heat(reading.cells * (1 + gain)).float().softmax(dim=2)
        points = 3 * (weights.mT @ reading.centres) * has_view[..., None, None]
        parts = (points.flatten(1), reading.aims.flatten(1) / 2, state[:, : self._state])
        return self.summary(torch.cat([each.to(gain.dtype) for each in parts], dim=1))

    def errors(self, summary: Tensor, actions: Tensor) -> Tensor:
        """`[B]`, against padded `actions` `[B, H, A]`."""
        horizon, size = self._shape
        wanted = actions[:, None, :horizon, :size]
        noise = torch.randn(len(wanted), _DRAWS, horizon, size, device=wanted.device)
        share = torch.rand(len(wanted), _DRAWS, 1, 1, device=wanted.device)
        clean = self._denoised(summary[:, None], torch.lerp(noise, wanted, share), share)
        # Near the end of the way an error weighs more, since little time is left to mend it.
        return ((clean - wanted) / (1.2 - share)).square().mean(dim=(1, 2, 3))

    def sample(self, summary: Tensor) -> Tensor:
        """`[B, H, A]`. It begins from the middle of the noise, so a request has one answer."""
        rows = summary.new_zeros(len(summary), *self._shape, dtype=torch.float32)
        for step in range(_STEPS):
            share = rows.new_full((len(rows), 1, 1), step / _STEPS)
            rows = torch.lerp(rows, self._denoised(summary, rows, share), 1 / (_STEPS - step))
        return rows

    def _denoised(self, summary: Tensor, rows: Tensor, share: Tensor) -> Tensor:
        given = torch.cat([rows.flatten(-2), with_waves(share[..., 0])], dim=-1)
        hidden = self.noisy(given.to(summary.dtype))
        for block in self.blocks:
            hidden = hidden + block(hidden + summary)
        return self.clean(hidden + summary).float().unflatten(-1, self._shape)
