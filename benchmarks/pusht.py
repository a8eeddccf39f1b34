"""Imports the PushT recording and compares it with its source. Then trains a small world model on
the train split, and sets it against copying the last true frame on a held-out split."""

import argparse
import json
from pathlib import Path

import numpy as np
import zarr
from measured_command import result_of

import rollyard

# A CPU has few steps, so most go to drawing one chunk from clean frames, which costs the least.
LEARNING = ("own_share=1", "context_noise=0", "state_weight=0.5")


def train(shards: Path, out: Path, steps: int, chunks: int, *flags: object) -> None:
    learning = [f"--set=models.world.learning.{each}" for each in (*LEARNING, f"{chunks=}")]
    budget = ("--steps", steps, "--batch", 8)
    result_of("train", "world", shards, *budget, *learning, *flags, "--out", out)


def differences(source: Path, store: Path) -> dict[str, int]:
    """The source is read by plain `zarr`."""
    group, found = zarr.open_group(source, mode="r"), {"values": 0, "unequal": 0}
    arrays = dict(group["data"].arrays())
    ends = np.asarray(group["meta/episode_ends"][:])
    for start, stop, episode in zip([0, *ends], ends, rollyard.EpisodeStore(store), strict=False):
        ours = {name: view.frames for name, view in episode.views.items()} | episode.channels
        for name, array in arrays.items():
            theirs = array[start:stop]
            same = ours[name].shape == theirs.shape
            found["values"] += theirs.size
            found["unequal"] += int((ours[name] != theirs).sum()) if same else theirs.size
    return found | {"source_values": sum(each.size for each in arrays.values())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zarr", type=Path, help="pusht_cchi_v7_replay.zarr")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=8000, help="an eighth as many follow")
    parser.add_argument("--split", default="test", help="dev, while choosing settings")
    options = parser.parse_args()
    store, shards, model = (options.out / name for name in ("episodes", "shards", "world"))

    labels = ("--fps", 10, "--licence", "MIT", "--splits", "train=8,dev=1,test=1")
    imported = result_of("import", options.zarr, *labels, "--out", store)
    built = result_of("build", store, "--no-records", "--out", shards)
    first = options.out / "one-chunk"
    train(shards, first, options.steps, 1, "--learning-rate", 0.002)
    train(shards, model, options.steps // 8, 3, "--learning-rate", 0.0007, "--init", first)
    found = result_of(
        "calibrate", model, store, "--split", options.split, "--out", options.out / options.split
    )

    def against_copying(moment: dict) -> dict:
        pairs = {
            k: [moment[x][k] for x in ("model", "copied")] for k in ("psnr", "moving_psnr", "ssim")
        }
        return {"seconds": moment["seconds"]} | {
            k: np.round(v, 3).tolist() for k, v in pairs.items()
        }

    figures = {key: imported[key] for key in ("episodes", "frames", "splits")}
    figures |= differences(options.zarr, store)
    figures["clips"] = built["clips"]
    figures |= {key: found[key] for key in ("replays", "from_train_split")}
    figures["model_and_copy"] = {
        "from_true_frames": against_copying(found["next_chunk"]),
        "from_the_first_frame": [against_copying(found["horizon"][i]) for i in (0, 4, 9, -1)],
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
