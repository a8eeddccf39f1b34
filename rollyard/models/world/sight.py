"""Where the cameras are told to be, and which pixels of two views then show one place."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from rollyard.platform.contracts.case import Camera
from rollyard.platform.geometry.pose import compose

_NEAREST = 0.02  # m: a place that is closer to a camera, or behind it, falls outside its picture
UNCALIBRATED = Camera(name="", mount="base", T_mount_camera=(0, 0, 1, 1, 0, 0, 0), fovy=1)


@dataclass(frozen=True)
class Sight:
    """Of each frame and view `[B, T, INTERVAL, V]`. A pixel is (x, y, 1), with x and y in ±1."""

    eye: Tensor  # [..., 3], in the base frame (m)
    rays: Tensor  # [..., 3, 3], from a pixel to its direction in the base frame
    pixels: Tensor  # [..., 3, 3], the inverse
    moments: Tensor  # [..., 3, 3], from a pixel to its ray's moment about the TCP, in that frame


def sight_of(cameras: Sequence[Sequence[Camera]], tcp: np.ndarray) -> Sight:
    """From each example's cameras and its commanded poses `[B, T, INTERVAL, 7]`.

    A camera without calibration is taken to stand still.
    """
    named = (sorted(own, key=lambda each: each.name) for own in cameras)
    known = [[each if each.fovy else UNCALIBRATED for each in own] for own in named]
    mounts, on_hand, half = (
        np.array([[*map(read, own)] for own in known])[:, None, None]
        for read in (
            lambda each: each.T_mount_camera,
            lambda each: [each.mount == "tcp"],
            lambda each: [np.tan(each.fovy / 2)],
        )
    )
    hand = tcp[..., None, :]
    holder = np.where(on_hand, hand, (0, 0, 0, 1, 0, 0, 0))
    mounts = np.broadcast_to(mounts, holder.shape).copy()
    T_base_camera = compose(holder.reshape(-1, 7), mounts.reshape(-1, 7)).reshape(holder.shape)

    lens = np.concatenate([half, -half, -np.ones_like(half)], axis=-1)[..., None, :]
    eye, rays = T_base_camera[..., :3], _turn(T_base_camera) * lens
    moments = _turn(hand).mT @ np.cross((eye - hand[..., :3])[..., None], rays, axis=-2)
    parts = (eye, rays, np.linalg.inv(rays), moments)
    return Sight(*(torch.from_numpy(each).float().contiguous() for each in parts))


def centres(grid: Sequence[int], device: torch.device) -> Tensor:
    """(x, y) of the middles of a view's cells `[2, rows, columns]`."""
    y, x = ((2 * torch.arange(n, device=device) + 1) / n - 1 for n in grid)
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))


def mapped(matrices: Tensor, places: Tensor) -> Tensor:
    """`[..., 3, 3]` times the pixels `[2, H, W]`, as `[..., 3, H, W]`."""
    by_x, by_y, constant = matrices[..., None, None].unbind(dim=-3)
    return by_x * places[0] + by_y * places[1] + constant


def carried(now: Sight, then: Sight, places: Tensor, height: Tensor | float) -> Tensor:
    """Where `then` saw what `now` sees at `places`, if it lies at this height: `[..., 2, H, W]`."""
    turned = then.pixels @ now.rays
    shifted = then.pixels @ (then.eye - now.eye)[..., None] * now.rays[..., 2:, :]
    above = now.eye[..., 2, None, None, None] - height
    seen = mapped(shifted, places) + above * mapped(turned, places)
    return seen[..., :2, :, :] / seen[..., 2:, :, :].clamp(min=_NEAREST)


def _turn(poses: np.ndarray) -> np.ndarray:
    matrices = Rotation.from_quat(poses[..., 3:].reshape(-1, 4), scalar_first=True).as_matrix()
    return matrices.reshape(*poses.shape[:-1], 3, 3)
