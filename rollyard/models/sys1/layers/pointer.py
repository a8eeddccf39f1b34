"""Finds what a query describes in each view, and sums up where that is from the hand."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from rollyard.models.sys1.backbones.interface import AIMS, Reading
from rollyard.models.sys1.layers.adapter import WAVES, with_waves

GRASP_SIZE = 6  # as `grasp_features`


@dataclass(frozen=True)
class Pointing:
    """For P queries in V views of G cells."""

    heat: Tensor  # [B, V, P, G + 1] log-probabilities; the last is of being out of the view
    points: Tensor  # [B, V, P, 2], from -1 to 1
    in_view: Tensor  # [B, V, P, 1]
    tokens: Tensor  # [B, P, D]
    grasps: Tensor  # [B, P, GRASP_SIZE]


class Pointer(nn.Module):
    def __init__(self, width: int, cell_width: int, views: int) -> None:
        super().__init__()
        self.query = nn.Sequential(
            nn.Linear(width, width), nn.GELU(), nn.Linear(width, cell_width + views)
        )
        self.seen = nn.Linear(views * (cell_width + 2 * WAVES + 2), width)
        self.steps = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width)
            )
            for _ in range(2)
        )
        self.grasp = nn.Linear(width, GRASP_SIZE)

    def forward(
        self, queries: Tensor, reading: Reading, body: Tensor, has_view: Tensor
    ) -> Pointing:
        cells, views = reading.cells, has_view.shape[1]
        keys, absent = self.query(queries).split([cells.shape[-1], views], dim=-1)
        scores = (keys[:, None] @ cells.mT).float() * 3 / cells.shape[-1] ** 0.5
        if reading.leads is not None:
            scores = scores + nn.functional.pad(reading.leads, (0, 0, 0, queries.shape[1] - AIMS))
        # On the scale of a sum over cells, so that a fresh model is unsure either way.
        heat = torch.cat([scores, 4 + 3 * absent.mT[..., None].float()], -1).log_softmax(dim=-1)

        weights = scores.softmax(dim=-1)
        points = weights @ reading.centres
        spread = weights @ reading.centres.square().sum(-1, True) - points.square().sum(-1, True)
        in_view = (1 - heat[..., -1:].exp()) * has_view[..., None, None]

        place = torch.cat([2 * with_waves(points), 4 * spread, torch.ones_like(spread)], dim=-1)
        found = torch.cat([weights.to(cells.dtype) @ cells, place.to(cells.dtype)], dim=-1)
        found = (found * in_view.to(cells.dtype)).transpose(1, 2).flatten(2)

        tokens = self.seen(found) + body
        for step in self.steps:
            tokens = tokens + step(tokens)
        return Pointing(heat, points, in_view, tokens, self.grasp(tokens).float())


class SpatialTokens(nn.Module):
    """G2: each pointer's ray through the calibrated cameras, and where it meets the table."""

    def __init__(self, width: int, views: int) -> None:
        super().__init__()
        self.read = nn.Sequential(
            nn.Linear(views * 5 * WAVES, width), nn.GELU(), nn.Linear(width, width)
        )

    def forward(self, points: Tensor, in_view: Tensor, cameras: Tensor, height: Tensor) -> Tensor:
        rays, hits = cast_rays(points, cameras, height)
        features = with_waves(torch.cat([rays, hits.clamp(-6, 6)], dim=-1)) * in_view
        return self.read(features.transpose(1, 2).flatten(2).to(next(self.parameters()).dtype))


def cast_rays(points: Tensor, cameras: Tensor, height: Tensor) -> tuple[Tensor, Tensor]:
    """Unit rays `[B, V, P, 3]` and their hits `[B, V, P, 2]`, in the hand's frame.

    `cameras` are their rows of numbers `[B, V, ROW_SIZE]`, and `height` `[B]` is the hand's.
    """
    eyes, axes = cameras[..., None, :3], cameras[..., 3:12].unflatten(-1, (3, 3))
    across = torch.stack([points[..., 0], -points[..., 1]], dim=-1) * cameras[..., None, 12:13]
    local = nn.functional.normalize(nn.functional.pad(across, (0, 1), value=-1), dim=-1)
    rays = local @ axes.mT

    reach = (eyes[..., 2:] + height[:, None, None, None]) / (-rays[..., 2:]).clamp(min=0.05)
    return rays, (eyes + reach * rays)[..., :2]
