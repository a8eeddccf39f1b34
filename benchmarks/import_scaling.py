"""Time and peak memory of `rollyard import` on PushT, and on ten copies of it end to end."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import zarr
from measured_command import measured


def repeated(source: Path, root: Path, copies: int) -> Path:
    """Its chunks are links to the source's. The last is not full, so only whole ones repeat."""
    ends = np.asarray(zarr.open_array(source / "meta/episode_ends", mode="r")[:])
    for array in (each for each in (source / "data").iterdir() if each.is_dir()):
        metadata = json.loads((array / ".zarray").read_text())
        size, axes = metadata["chunks"][0], ".0" * (len(metadata["shape"]) - 1)
        whole = metadata["shape"][0] // size
        (folder := root / "data" / array.name).mkdir(parents=True)
        for chunk in range(whole * copies + 1):
            original = array / f"{chunk % whole}{axes}"
            (folder / f"{chunk}{axes}").symlink_to(original.resolve())
        metadata["shape"][0] = size * (whole * copies + 1)
        (folder / ".zarray").write_text(json.dumps(metadata))

    every = np.concatenate([ends[:-1] + copy * whole * size for copy in range(copies)])
    zarr.create_array(root / "meta/episode_ends", data=every, zarr_format=2)
    return root


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zarr", type=Path, help="pusht_cchi_v7_replay.zarr")
    source, figures = parser.parse_args().zarr, {}
    with tempfile.TemporaryDirectory() as name:
        for copies in (1, 10):
            path = repeated(source, Path(name, f"{copies}.zarr"), copies)
            settings = ("--fps", 10, "--workers", 2, "--out", Path(name, f"store{copies}"))
            result, cost = measured("import", path, *settings)
            figures[copies] = {key: result[key] for key in ("episodes", "frames")} | cost

    ratios = {key: round(figures[10][key] / value, 2) for key, value in figures[1].items()}
    print(json.dumps({"once": figures[1], "ten_times": figures[10], "ratios": ratios}))


if __name__ == "__main__":
    main()
