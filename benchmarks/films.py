"""The manual's pictures: a calibration's longest true videos, each above the generated one."""

import argparse
import json
from pathlib import Path

import numpy as np
from PIL import Image

from rollyard.platform.records.controls import INTERVAL
from rollyard.platform.robots.rizon import CONTROL_PERIOD
from rollyard.platform.storage.store import Store

_MOMENTS = 6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calibration", type=Path)
    parser.add_argument("out", type=Path, help="a .png of six moments, or a .webp video")
    parser.add_argument("--count", type=int, default=4)
    parser.add_argument("--every", type=int, default=1, help="so many frames, for a faster video")
    options = parser.parse_args()

    parts = Store(options.calibration, "calibration").parts()
    videos = [video for part in parts for video in part.read(part.array_names).values()]
    videos = sorted(videos, key=len, reverse=True)[: options.count]

    if options.out.suffix == ".png":
        moments = (each[np.linspace(0, len(each) - 1, _MOMENTS).astype(int)] for each in videos)
        Image.fromarray(np.vstack([*map(np.hstack, moments)])).save(options.out, optimize=True)
    else:
        frames = zip(*(each[:: options.every] for each in videos), strict=False)
        first, *rest = (Image.fromarray(np.hstack(each)) for each in frames)
        duration = round(1000 * CONTROL_PERIOD)
        first.save(options.out, save_all=True, append_images=rest, duration=duration, quality=50)
    print(json.dumps({"rounds": [(len(each) - 1) // INTERVAL for each in videos]}))


if __name__ == "__main__":
    main()
