"""Imports the PushT recording and compares it with its source. Then trains a small world model on
the train split, and sets it against copying the last true frame on a held-out split."""

import argparse
import json
from pathlib import Path

import numpy as np
import zarr
from measured_command import result_of
from PIL import Image
from scipy import ndimage, signal

import rollyard
from rollyard.models.vision import stacked_views
from rollyard.models.world.context import Rollout
from rollyard.models.world.imagination import Imagination
from rollyard.platform.records.clips import clip_text

# A CPU has few steps, so most go to drawing one chunk from clean frames, which costs the least.
LEARNING = ("own_share=1", "context_noise=0", "state_weight=0.5", "robust_error=true")
MAPPING = Path(__file__).parents[1] / "examples/pusht-mapping.yaml"
PUSHER = (75, 120, 245)
BLOCK, TOLERANCE = (135, 155, 175), 45  # between the colours of its face and its edge
MODELS = ("world.channels=32", "judge.channels=8", "judge.width=8")
MOMENTS = (0, 20, 40, 60, 80, 100)  # frames


def train(shards: Path, out: Path, steps: int, chunks: int, *flags: object) -> None:
    learning = [f"--set=models.world.learning.{each}" for each in (*LEARNING, f"{chunks=}")]
    sizes = [f"--set=models.{each}" for each in MODELS]
    budget = ("--steps", steps, "--workers", 1, "--optimiser", "muon", "--weight-decay", 0.02)
    result_of("train", "world", shards, *budget, *sizes, *learning, *flags, "--out", out)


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


def pixels_of(colour: tuple[int, int, int], frames: np.ndarray) -> np.ndarray:
    return np.linalg.norm(frames - colour, axis=-1) < TOLERANCE


def overlap_in_place(frames: np.ndarray, true: np.ndarray) -> list[float]:
    """The block's mean IoU with the true one at each moment, of `[episodes, moments, H, W, 3]`."""
    ours, theirs = pixels_of(BLOCK, frames), pixels_of(BLOCK, true)
    both, either = (each.sum(axis=(2, 3)) for each in (ours & theirs, ours | theirs))
    return (both / either).mean(axis=0).round(2).tolist()


def likeness(frame: np.ndarray, first: np.ndarray) -> float:
    """The block's overlap (IoU) with that of the `first` frame, under the best shift and turn."""
    found, block = pixels_of(BLOCK, frame), pixels_of(BLOCK, first)
    row, column = map(round, ndimage.center_of_mass(block))
    block, best = np.pad(block, 24)[row : row + 48, column : column + 48].astype(float), 0.0
    for degrees in range(0, 360, 6):
        turned = ndimage.rotate(block, degrees, reshape=False, order=1) > 0.5
        shared = signal.fftconvolve(found.astype(float), turned[::-1, ::-1].astype(float)).max()
        best = max(best, shared / (found.sum() + turned.sum() - shared))
    return best


def block_shapes(model: Path, store: Path, split: str, picture: Path) -> dict[str, object]:
    """In generated and in true video. The picture has the first three episodes of both."""
    episodes = [x for x in rollyard.EpisodeStore(store) if x.info.case.split == split]
    episodes = [each for each in episodes if len(each) > MOMENTS[-1]]
    trues = [[*map(each.observation, range(MOMENTS[-1] + 1))] for each in episodes]
    rollouts = [
        Rollout(each.info.case, clip_text(each.info.case, each.info.domain), true[:1])
        for each, true in zip(episodes, trues, strict=True)
    ]
    Imagination(model).advance(rollouts, [[x.commanded for x in true[1:]] for true in trues])

    pairs = zip(trues, (each.seen for each in rollouts), strict=True)
    films = np.array([[stacked_views(film)[MOMENTS, 0] for film in pair] for pair in pairs], int)
    strips = [np.hstack(film) for pair in films[:3] for film in pair]
    Image.fromarray(np.vstack(strips).astype(np.uint8)).save(picture, optimize=True)
    overlaps = [[[likeness(x, film[0]) for x in film] for film in pair] for pair in films]
    true, made = np.mean(overlaps, axis=0).round(2).tolist()
    drawn = {"model": films[:, 1], "copied": films[:, 0, :1]}
    return {
        "episodes": len(episodes),
        "frames": MOMENTS,
        "shape": {"model": made, "true": true},
        "place": {name: overlap_in_place(each, films[:, 0]) for name, each in drawn.items()},
        "with_a_pusher": pixels_of(PUSHER, films[:, 1]).any(axis=(2, 3)).sum(axis=0).tolist(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zarr", type=Path, help="pusht_cchi_v7_replay.zarr")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=2400, help="two thirds as many follow")
    parser.add_argument("--split", default="test", help="dev, while choosing settings")
    parser.add_argument("--no-rigid", action="store_true", help="do not name the block's colour")
    options = parser.parse_args()
    store, shards, model = (options.out / name for name in ("episodes", "shards", "world"))

    labels = ("--mapping", MAPPING, "--licence", "MIT", "--splits", "train=8,dev=1,test=1")
    imported = result_of("import", options.zarr, *labels, "--out", store)
    built = result_of("build", store, "--no-records", "--clip-future", 32, "--out", shards)
    first = options.out / "one-chunk"
    rigid = [] if options.no_rigid else [f"--set=models.world.rigid=[{[*BLOCK]}]"]
    train(shards, first, options.steps, 1, "--batch", 8, "--learning-rate", 0.004, *rigid)
    further = ("--batch", 3, "--learning-rate", 0.003, "--init", first)
    train(shards, model, options.steps * 2 // 3, 4, *further)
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
    gains = (each["model"]["psnr"] - each["copied"]["psnr"] for each in found["horizon"])
    figures["least_gain_over_copying"] = round(min(gains), 2)
    figures["block"] = block_shapes(model, store, options.split, options.out / "block.png")
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
