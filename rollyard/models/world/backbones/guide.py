"""Tells each token of the compact backbone where it looks, and what has been seen there."""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from rollyard.models.training.learner import map_arrays
from rollyard.models.world.backbones.interface import WAVES, Sources, waves
from rollyard.models.world.backbones.painter import last_picture
from rollyard.models.world.sight import Sight, carried, centres, mapped

# Two views of an object coincide near its own height, and so tell it.
_HEIGHTS = (0.0, 0.04)  # m
_GRAZING = 0.1  # a flatter ray counts as meeting the table at this slope
_SPAN = 0.5  # m: the length that the waves take as 1


class Guide(nn.Module):
    def __init__(self, width: int, patch: int) -> None:
        super().__init__()
        self._patch = patch
        self.rays = nn.Linear(5 * 2 * WAVES, width, bias=False)
        self.pictures = nn.Linear((2 * len(_HEIGHTS) + 1) * patch**2 * 3, width, bias=False)

    def forward(self, sight: Sight, grid: tuple[int, ...], sources: Sources | None) -> Tensor:
        """`[B, T, V·h·w, width]`, of each chunk's last frame. Clean chunks have no `sources`."""
        now, dtype = map_arrays(sight, lambda each: each[:, :, -1]), self.rays.weight.dtype
        places = centres(grid, now.eye.device)
        rays, eye = mapped(now.rays, places), now.eye[..., None, None]
        reach = eye[..., 2:, :, :] / (-rays[..., 2:, :, :]).clamp(min=_GRAZING)
        on_table = (eye + reach * rays)[..., :2, :, :]

        lengths = torch.cat([on_table, mapped(now.moments, places)], dim=-3).movedim(-3, -1)
        tokens = self.rays(waves(lengths / _SPAN).flatten(-2).to(dtype))
        if sources:
            tokens = tokens + self.pictures(self._seen_before(now, sources).to(dtype))
        return tokens.flatten(2, 4)

    def _seen_before(self, now: Sight, sources: Sources) -> Tensor:
        """Patches of this view's first and last frame, and of another view's first."""
        first, last = (last_picture(x, self._patch) for x in (sources.first, sources.last))
        at_first, at_last = (map_arrays(each, lambda x: x[:, :, -1]) for each in sources.sights[:2])
        other = first.roll(1, dims=1), map_arrays(at_first, lambda each: each.roll(1, dims=2))
        places = centres(first.shape[-2:], first.device)

        found = []
        for (pictures, then), heights in (
            ((first, at_first), _HEIGHTS),
            (other, _HEIGHTS),
            ((last, at_last), _HEIGHTS[:1]),
        ):
            where = torch.stack([carried(now, then, places, each) for each in heights])
            where = rearrange(where, "k b t v c h w -> (b v) (t k h) w c")
            found.append(
                rearrange(
                    functional.grid_sample(pictures.flatten(0, 1), where, align_corners=False),
                    "(b v) c (t k h p) (w q) -> b t v h w (k p q c)",
                    b=len(first),
                    t=now.eye.shape[1],
                    k=len(heights),
                    p=self._patch,
                    q=self._patch,
                )
            )
        return torch.cat(found, dim=-1)
