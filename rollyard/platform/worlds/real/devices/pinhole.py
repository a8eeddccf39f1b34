"""A camera's raw image, resampled to the square pinhole that policies are trained on."""

import numpy as np
import pyrealsense2 as rs
from PIL import Image
from scipy.sparse import csr_array

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.worlds.real.devices.realsense import intrinsics_of
from rollyard.platform.worlds.real.lens import Lens


class Pinhole:
    """Centred on the optical axis, and free of distortion."""

    def __init__(self, name: str, lens: Lens, fovy: float, size: int) -> None:
        focal, intrinsics = size / 2 / np.tan(fovy / 2), intrinsics_of(lens)
        slopes = ((np.arange(size) + 0.5 - size / 2) / focal).tolist()
        sources = np.array(
            [rs.rs2_project_point_to_pixel(intrinsics, [x, y, 1]) for y in slopes for x in slopes]
        )
        raw = np.array([lens.width, lens.height])
        if not ((sources > -0.501) & (sources < raw - 0.499)).all():
            half = min(lens.cx, lens.cy, *(raw - 1 - (lens.cx, lens.cy))) / max(lens.fx, lens.fy)
            raise RollyardError(
                f"The {name} camera does not see a square of {fovy:g} rad. Lower its fovy to "
                f"about {2 * np.arctan(half):.2f}."
            )

        # Whole blocks of pixels are averaged first, so that fine detail does not alias.
        self._size, self._block = size, max(int(min(lens.fx, lens.fy) / focal), 1)
        self._blend = _bilinear((sources + 0.5) / self._block - 0.5, -(-raw // self._block))

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        reduced = np.asarray(Image.fromarray(pixels).reduce(self._block))
        blended = self._blend @ reduced.reshape(-1, 3)
        return (blended + 0.5).astype(np.uint8).reshape(self._size, self._size, 3)


def _bilinear(points: np.ndarray, extent: np.ndarray) -> csr_array:
    """The matrix that samples a flattened image of (width, height) at `[N, 2]` (column, row)."""
    points = np.clip(points, 0, extent - 1)
    corner = np.minimum(points.astype(int), extent - 2)
    offsets = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
    weights = (1 - np.abs((points - corner)[:, None] - offsets)).prod(axis=-1)
    columns = (corner[:, None] + offsets) @ (1, extent[0])
    rows = np.arange(len(points)).repeat(len(offsets))
    shape = (len(points), extent.prod())
    return csr_array((weights.ravel().astype(np.float32), (rows, columns.ravel())), shape)
