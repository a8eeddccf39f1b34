"""Images as the compact models take them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from rollyard.platform.core.observation import Observation


def stacked_views(observations: Sequence[Observation]) -> np.ndarray:
    """`[N, V, H, W, 3]`, with the views in the order of their names."""
    return np.array([[each.views[name] for name in sorted(each.views)] for each in observations])


class DeviceViews(dict[str, np.ndarray]):
    """Views that are on a model's device too."""

    def __init__(
        self, names: Sequence[str], pictures: Iterable[np.ndarray], on_device: Tensor
    ) -> None:
        super().__init__(zip(names, pictures, strict=True))
        self.on_device = on_device

    def __reduce__(self) -> tuple:
        """Another process gets plain views."""
        return dict, ({**self},)


def kept_on(device: torch.device, observations: Sequence[Observation]) -> list[Observation]:
    """The same, with views that need not be sent again."""
    return [
        replace(x, views=DeviceViews(sorted(x.views), [x.views[k] for k in sorted(x.views)], sent))
        for x, sent in zip(observations, views_on(device, observations), strict=True)
    ]


def views_on(device: torch.device, observations: Sequence[Observation]) -> Tensor:
    """As `stacked_views`. Only those that are not on the device yet are sent to it."""
    absent = [each for each in observations if not isinstance(each.views, DeviceViews)]
    sent = iter(torch.from_numpy(stacked_views(absent)).to(device))
    views = (each.views for each in observations)
    return torch.stack([x.on_device if isinstance(x, DeviceViews) else next(sent) for x in views])


def resized(image: np.ndarray, size: int) -> np.ndarray:
    if image.shape[:2] == (size, size):
        return image
    return np.asarray(Image.fromarray(image).resize((size, size), Image.Resampling.BILINEAR))


def to_unit_range(images: Tensor, like: Tensor) -> Tensor:
    """uint8 to -1 .. 1, in the dtype of `like`."""
    return images.to(like.dtype) / 127.5 - 1


class ImageEncoder(nn.Module):
    """A small convolutional network whose features the words can turn up or down."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        wide = 2 * channels
        self.stem = nn.Sequential(
            nn.Conv2d(3, channels, 4, stride=4),
            nn.GELU(),
            nn.Conv2d(channels, wide, 3, stride=2, padding=1),
            nn.GroupNorm(1, wide),
        )
        self.film = nn.Linear(width, 2 * wide)
        self.body = nn.Sequential(
            nn.GELU(),
            nn.Conv2d(wide, wide, 3, padding=1),
            nn.GELU(),
            nn.Conv2d(wide, width, 3, stride=2, padding=1),
            nn.GroupNorm(1, width),
        )

    def forward(self, pictures: Tensor, text: Tensor, hints: Tensor | float = 0) -> Tensor:
        """`[N, 3, H, W]` and `[N, D]` to `[N, D, H / 16, W / 16]`. `hints` join its first layer."""
        features = self.stem[1:](self.stem[0](pictures) + hints)
        gain, shift = self.film(text)[..., None, None].chunk(2, dim=1)
        return self.body(torch.addcmul(shift, features, 1 + gain))
