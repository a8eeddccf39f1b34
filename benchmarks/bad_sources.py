"""Five faults in each format that can have them: does `rollyard import` name the file and the
episode, and does `--skip-bad` then import the other episodes and list that one?"""

import io
import json
import tempfile
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import sources

from rollyard.actors.session import ray_session
from rollyard.cli.main import main as command

_FRONT = "videos/chunk-000/observation.images.front/episode_000001.mp4"
_TABLE = "data/chunk-000/episode_000001.parquet"


@dataclass(frozen=True)
class Planted:
    """Of three episodes, one is bad."""

    path: Path
    file: Path
    episode: str
    cause: str
    fps: float | None = None


def _cut(file: Path, share: float) -> Path:
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    return file


def _with(name: str) -> list[sources.Take]:
    made = sources.takes()
    if name == "nan":
        made[1]["action"][4, 2] = np.nan
    else:
        for take in made:
            take["timestamp"] = np.arange(len(take["action"])) / 30
        made[1]["timestamp"][[5, 6]] = made[1]["timestamp"][[6, 5]]
    return made


def truncated_video(root: Path) -> Planted:
    sources.lerobot(root, sources.takes())
    return Planted(root, _cut(root / _FRONT, 0.9), "episode 1", "cut short")


def truncated_header(root: Path) -> Planted:
    sources.lerobot(root, sources.takes())
    return Planted(root, _cut(root / _FRONT, 0.1), "episode 1", "cut short")


def truncated_shared_video(root: Path) -> Planted:
    sources.lerobot(root, sources.takes(), "v3.0", "libsvtav1")
    file = _cut(root / "videos/observation.images.front/chunk-000/file-000.mp4", 0.93)
    return Planted(root, file, "episode 2", "cut short")


def pointer_for_video(root: Path) -> Planted:
    (sources.lerobot(root, sources.takes()) / _FRONT).write_bytes(sources.LFS_POINTER)
    return Planted(root, root / _FRONT, "episode 1", "git lfs pull")


def pointer_for_table(root: Path) -> Planted:
    (sources.lerobot(root, sources.takes()) / _TABLE).write_bytes(sources.LFS_POINTER)
    return Planted(root, root / _TABLE, "episode 1", "git lfs pull")


def pointer_for_chunk(root: Path) -> Planted:
    chunk = sources.replay_buffer(root, sources.takes()) / "data/front/2.0.0.0"
    chunk.write_bytes(sources.LFS_POINTER)
    return Planted(root, chunk, "episode 1", "git lfs pull", 30)


def missing_video(root: Path) -> Planted:
    (sources.lerobot(root, sources.takes()) / _FRONT).unlink()
    return Planted(root, root / _FRONT, "episode 1", "is missing")


def missing_hdf5_camera(root: Path) -> Planted:
    with h5py.File(sources.robomimic(root, sources.takes()), "r+") as file:
        del file["data/demo_0/obs/wrist_image"]
    return Planted(root, root, "demo_0", "lacks the camera 'obs/wrist_image'")


def missing_chunk(root: Path) -> Planted:
    (chunk := sources.replay_buffer(root, sources.takes()) / "data/front/2.0.0.0").unlink()
    return Planted(root, chunk, "episode 1", "is missing", 30)


def backwards_in_lerobot(root: Path) -> Planted:
    sources.lerobot(root, _with("backwards"))
    return Planted(root, root / _TABLE, "episode 1", "go backwards")


def backwards_in_zarr(root: Path) -> Planted:
    sources.replay_buffer(root, _with("backwards"))
    return Planted(root, root, "episode 1", "go backwards in 'timestamp'", 30)


def nan_in_lerobot(root: Path) -> Planted:
    file = sources.lerobot(root, _with("nan"), "v3.0") / "data/chunk-000/file-000.parquet"
    return Planted(root, file, "episode 1", "NaN in 'action' at frame 4")


def nan_in_hdf5(root: Path) -> Planted:
    return Planted(sources.robomimic(root, _with("nan")), root, "demo_1", "NaN in 'actions'")


def nan_in_zarr(root: Path) -> Planted:
    return Planted(sources.replay_buffer(root, _with("nan")), root, "episode 1", "NaN", 30)


FAULTS: list[Callable[[Path], Planted]] = [
    *(truncated_video, truncated_header, truncated_shared_video),
    *(pointer_for_video, pointer_for_table, pointer_for_chunk),
    *(missing_video, missing_hdf5_camera, missing_chunk),
    *(backwards_in_lerobot, backwards_in_zarr, nan_in_lerobot, nan_in_hdf5, nan_in_zarr),
]


def _trial(planted: Planted, out: Path) -> dict[str, object]:
    """Through the command's own entry point, in this process, so that one Ray serves them all."""

    def run(*flags: str) -> tuple[int, str, str]:
        rate = ["--fps", str(planted.fps)] if planted.fps else []
        with redirect_stdout(io.StringIO()) as said, redirect_stderr(io.StringIO()) as warned:
            code = command(
                ["import", str(planted.path), "--out", str(out), "--json", *rate, *flags]
            )
        return code, said.getvalue(), warned.getvalue().rpartition("error: ")[2]

    (code, _, message), (then, said, _) = run(), run("--skip-bad")
    result, wanted = json.loads(said), (str(planted.file), planted.episode, planted.cause)
    listed = [each["episode"] for each in result["skipped"]]
    return {
        "named": code == 2 and all(each in message for each in wanted),
        "skipped": then == 0 and result["episodes"] == 2 and listed == [planted.episode],
        "message": message.replace(str(out.parent), "").strip(),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as name, ray_session(None):
        found = {
            plant.__name__: _trial(plant(Path(name, plant.__name__)), Path(name, f"out{index}"))
            for index, plant in enumerate(FAULTS)
        }
    counts = {key: sum(bool(each[key]) for each in found.values()) for key in ("named", "skipped")}
    print(json.dumps({"faults": len(found), **counts, "each": found}))


if __name__ == "__main__":
    main()
