"""Rollyard against the real `lerobot` and `robomimic`, and against itself through an export.

`make .tools/lerobot/.ready` installs the two packages.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import rollyard
from rollyard.actors.session import ray_session
from rollyard.platform.storage.episodes import arrays_of

PYTHON = Path(__file__).parents[1] / ".tools/lerobot/bin/python"

type Figures = dict[str, Any]


def other_side(work: Path, *arguments: object) -> None:
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(work / "hub"), "PYTHONPATH": ""}
    command = [PYTHON, Path(__file__).with_name("other_side.py"), *map(str, arguments)]
    subprocess.run(command, env=os.environ | offline, stdout=2, check=True)


def psnr(found: np.ndarray, true: np.ndarray) -> float | None:
    """None if they are equal."""
    error = np.mean((found.astype(np.float32) - true) ** 2)
    return round(float(10 * np.log10(255**2 / error)), 1) if error else None


def _frames(episodes: Sequence[rollyard.Episode], view: str = "front") -> np.ndarray:
    return np.concatenate([each.views[view].frames for each in episodes])


def _imported(path: Path, out: Path, **settings: Any) -> list[rollyard.Episode]:
    rollyard.import_(rollyard.ImportConfig(path=path, out=out, **settings))
    return list(rollyard.EpisodeStore(out))


def there_and_back(store: Path, work: Path, format: str, codec: str = "h264") -> Figures:
    out, original = work / f"{format}-{codec}", list(rollyard.EpisodeStore(store))
    rollyard.export(rollyard.ExportConfig(store=store, format=format, codec=codec, out=out))
    back = _imported(out, work / f"{out.name}-back")
    pairs = [
        (values, arrays_of(ours)[name])
        for theirs, ours in zip(original, back, strict=True)
        for name, values in arrays_of(theirs).items()
        if not name.startswith("view.")
    ]

    # Without the remainder, the format's own columns must give the arm's numbers.
    plain = _imported(out, work / f"{out.name}-plain", restore=False)
    tracks = [
        (getattr(getattr(theirs, track), name)[skip:], getattr(getattr(ours, track), name)[skip:])
        for theirs, ours in zip(original, plain, strict=True)
        for track, skip in (("measured", 0), ("executed", 1))
        for name in ("joints", "tcp", "gripper")
    ]
    return {
        "numbers": sum(each.size for each, _ in pairs),
        "unequal": sum(int((each != other).sum()) for each, other in pairs),
        "unequal_from_columns_alone": sum(int((each != other).sum()) for each, other in tracks),
        "psnr": {
            view: psnr(_frames(back, view), _frames(original, view)) for view in back[0].views
        },
    }


def lerobot_reads(store: Path, export: Path) -> Figures:
    other_side(export.parent, "read", export, seen := export.with_suffix(".npz"))
    found, original = np.load(seen), list(rollyard.EpisodeStore(store))
    tcp = np.concatenate([each.measured.tcp[:, 0] for each in original])
    outcomes = [each.info.outcome for each in original for _ in range(len(each))]
    words = [each.info.case.goal_at(t).instruction for each in original for t in each.times]
    return {
        "frames": len(found["index"]),
        # lerobot hands out float32.
        "unequal": int((found["observation.state"][:, 7:14] != tcp.astype(np.float32)).sum()),
        "labels_equal": found["outcome"].tolist() == outcomes and found["task"].tolist() == words,
        "psnr": psnr(found["observation.images.front"], _frames(original)),
    }


def lerobot_writes(store: Path, work: Path, codec: str) -> Figures:
    original = list(rollyard.EpisodeStore(store))[:3]
    given = {
        "episode_index": np.repeat(range(3), [len(each) for each in original]),
        "observation.state": np.concatenate([x.measured.joints for x in original]).astype("f4"),
        "action": np.concatenate([x.executed.tcp[:, 0] for x in original]).astype("f4"),
        **{f"observation.images.{view}": _frames(original, view) for view in original[0].views},
    }
    np.savez(work / "given.npz", **given)
    other_side(work, "write", root := work / f"theirs-{codec}", work / "given.npz", codec)

    ours, theirs = _imported(root, work / f"{root.name}-store"), np.load(f"{root}.npz")
    columns = {
        k: np.concatenate([x.channels[k] for x in ours]) for k in ("observation.state", "action")
    }
    differences = np.abs(_frames(ours).astype(int) - theirs["observation.images.front"])
    return {
        "frames": sum(map(len, ours)),
        "unequal": sum(int((each != given[name]).sum()) for name, each in columns.items()),
        "tasks": [each.info.case.goals[0].instruction for each in ours],
        "psnr": psnr(_frames(ours), _frames(original)),
        "greatest_pixel_difference_from_lerobot": int(differences.max()),
    }


def robomimic_reads(store: Path, file: Path) -> Figures:
    other_side(file.parent, "read-robomimic", file, seen := file.with_suffix(".npz"))
    failed = [each for each in rollyard.EpisodeStore(store) if not each.info.success]
    found = np.load(seen)["front"]
    return {"failure_frames": len(found), "equal": np.array_equal(found, _frames(failed))}


def measure(store: Path, work: Path) -> Figures:
    return {
        "h264": there_and_back(store, work, "lerobot"),
        "av1": there_and_back(store, work, "lerobot", "av1"),
        "hdf5": there_and_back(store, work, "robomimic"),
        "lerobot_reads_h264": lerobot_reads(store, work / "lerobot-h264"),
        "lerobot_reads_av1": lerobot_reads(store, work / "lerobot-av1"),
        "lerobot_writes_h264": lerobot_writes(store, work, "h264"),
        "lerobot_writes_av1": lerobot_writes(store, work, "libsvtav1"),
        "robomimic_reads": robomimic_reads(store, work / "robomimic-h264"),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as name, ray_session(None):
        episodes, failures = Path(name, "episodes"), Path(name, "failures")
        rollyard.collect(rollyard.CollectConfig(out=episodes, episodes=6))
        made = rollyard.perturb(rollyard.PerturbConfig(store=episodes, out=failures, count=6))
        print(json.dumps({"outcomes": made.outcomes} | measure(failures, Path(name))))


if __name__ == "__main__":
    main()
