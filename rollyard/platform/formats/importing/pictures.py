"""A source's frames as Rollyard stores them: uint8 RGB, top row first."""

import numpy as np

from rollyard.platform.core.mapping import CameraColumn
from rollyard.platform.core.transforms import resized
from rollyard.platform.formats.files.bad_data import BadValues


def developed(block: np.ndarray, name: str, camera: CameraColumn, most: int | None) -> np.ndarray:
    """`[N, H, W, 3]`, with no side above `most`."""
    if block.dtype != np.uint8 or camera.white:
        block = _as_bytes(block, name, camera)
    block = block[:, :: -1 if camera.upside_down else 1, :, :: -1 if camera.order == "bgr" else 1]
    return resized(block, fitted((block.shape[1], block.shape[2]), most))


def fitted(size: tuple[int, int], most: int | None) -> tuple[int, int]:
    share = min((most or max(size)) / max(size), 1)
    return max(round(size[0] * share), 1), max(round(size[1] * share), 1)


def _as_bytes(block: np.ndarray, name: str, camera: CameraColumn) -> np.ndarray:
    low, high = block.min(), block.max()
    if not np.isfinite([low, high]).all():
        raise BadValues(f"has NaN or infinity in the pictures of '{camera.key}'. Correct them.")
    if camera.white and low >= 0 and high <= camera.white * 1.001:
        return np.rint(block * (255 / camera.white)).astype(np.uint8)

    whole = block.astype(np.uint8)
    # Pictures of only 0 and 1 are whole numbers too, and would be stored as black.
    if camera.white or high == 1 or not np.array_equal(whole, block):
        raise BadValues(
            f"has pixels from {low:g} to {high:g} in '{camera.key}'. Give the value of white in a "
            f"file for --mapping:\n  cameras: {{{name}: {{key: {camera.key}, white: 1.0}}}}"
        )
    return whole
