"""Frames that a source keeps as JPEG or PNG, one by one."""

import io

import numpy as np
from PIL import Image

from rollyard.platform.formats.files.bad_data import BadValues


def decode_still(content: bytes) -> np.ndarray:
    """RGB, as `[1, H, W, 3]`. Padding after the picture does no harm."""
    image = Image.open(io.BytesIO(content), formats=("PNG", "JPEG"))
    if image.mode.startswith(("I", "F")):
        raise BadValues(
            "has pictures of over 8 bits, as depth has. Leave them out of the `cameras` of a "
            "mapping."
        )
    return np.asarray(image.convert("RGB"))[None]
