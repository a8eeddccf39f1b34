"""Reads the hand's move from video alone."""

from einops import rearrange
from torch import Tensor, nn

from rollyard.models.vision import to_unit_range

MOVE_UNIT = 0.03  # m: about a chunk's move


class InverseDynamics(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        wide = 2 * channels
        self.stem = nn.Conv2d(6, channels, 4, stride=4)
        self.body = nn.Sequential(
            nn.GELU(),
            nn.Conv2d(channels, wide, 5, stride=2, padding=2),
            nn.GroupNorm(1, wide),
            nn.GELU(),
            nn.Conv2d(wide, wide, 3, stride=2, padding=1),
            nn.GELU(),
            nn.AdaptiveAvgPool2d(2),
            nn.Flatten(),
            nn.Linear(4 * wide, 2 * wide),
            nn.GELU(),
        )
        self.head = nn.Sequential(nn.Linear(2 * wide, wide), nn.GELU(), nn.Linear(wide, 3))

    def forward(self, frames: Tensor) -> Tensor:
        """Frames a chunk apart, uint8 `[B, 2, V, H, W, 3]`, to a move in the base frame (m)."""
        pairs = rearrange(to_unit_range(frames, self.stem.weight), "b f v h w c -> (b v) (f c) h w")
        views = self.body(self.stem(pairs)).unflatten(0, (len(frames), -1))
        return MOVE_UNIT * self.head(views.mean(dim=1)).float()
