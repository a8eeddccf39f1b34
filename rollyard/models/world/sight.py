"""Where the cameras are told to be, and which pixels of two views then show one place."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from rollyard.platform.core.embodiment import Camera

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
    rows = [[(*x.T_mount_camera, x.mount == "tcp", x.fovy) for x in own] for own in known]
    mount, on_hand, fovy = np.split(np.array(rows)[:, None, None], [7, 8], axis=-1)

    # Every generated chunk needs this, and `pose.compose` would more than double its time.
    hand, hand_turn = tcp[..., None, :3], _turn(tcp)[..., None, :, :]
    holder_turn = np.where(on_hand[..., None], hand_turn, np.eye(3))
    eye = on_hand * hand + (holder_turn @ mount[..., :3, None])[..., 0]
    turn, half = holder_turn @ _turn(mount), np.tan(fovy / 2)

    lens = np.concatenate([half, -half, -np.ones_like(half)], axis=-1)[..., None, :]
    moments = hand_turn.mT @ np.cross((eye - hand)[..., None], turn * lens, axis=-2)
    parts = (eye, turn * lens, (turn / lens).mT, moments)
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


def calibrations(cameras: Mapping[str, Camera | None]) -> list[Camera]:
    return [x or UNCALIBRATED.model_copy(update={"name": name}) for name, x in cameras.items()]
