"""How well the detector alone names objects, given true circles in the first views of scenes.

    rollyard collect --objects FOLDER --image-size 384 --episodes 100 --out out/naming/episodes
    rollyard build out/naming/episodes --no-clips --refusal-share 0 --out out/naming/shards
    python benchmarks/naming.py out/naming/shards

Training draws its scores from means and spreads like those that this prints.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rollyard.models.sys1.backbones.detector import Detector, crop_of
from rollyard.platform.core.scene import VIEWS
from rollyard.platform.records.shard import Shard
from rollyard.platform.storage.store import Store


def tables(folder: Path, detector: Detector) -> Iterator[np.ndarray]:
    """For each scene `[views, objects, names]`, with NaN where a view does not show an object."""
    for shard in map(Shard.read, Store(folder).parts()):
        firsts = {x.inputs.frame: x for x in shard.records("T") if not x.inputs.observed_until}
        for frame, record in firsts.items():
            objects = record.targets.objects
            names = [each.description for each in objects]
            table = np.full((len(shard.views), len(names), len(names)), np.nan)
            for view, frames in enumerate(shard.views[x] for x in VIEWS if x in shard.views):
                for index, (x, y, radius) in enumerate(each.spots[view] for each in objects):
                    if 0 < x < 1 and 0 < y < 1:
                        crop = crop_of(frames[frame], 2 * x - 1, 2 * y - 1, 2 * radius)
                        table[view, index] = detector.scores([crop], names)[0]
            yield table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shards", type=Path)
    parser.add_argument("--detector", default="google/siglip-base-patch16-224")
    given = parser.parse_args()

    named, right, wrong = [], [], []
    for table in tables(given.shards, Detector(given.detector, "cpu")):
        is_own = np.eye(table.shape[1], dtype=bool)
        named += [*(np.nanmax(table, axis=0).argmax(axis=0) == np.arange(len(is_own)))]
        right += [*table[:, is_own].flat]
        wrong += [*table[:, ~is_own].flat]
    scores = {"right": right, "wrong": wrong}
    figures = {k: {"mean": np.nanmean(x), "spread": np.nanstd(x)} for k, x in scores.items()}
    print(json.dumps({"names": len(named), "best_is_right": np.mean(named), **figures}, indent=1))


if __name__ == "__main__":
    main()
