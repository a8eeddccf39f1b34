"""Small data sets in other people's formats, written without Rollyard's own writers."""

import json
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import zarr

from rollyard.platform.formats.files.video import priority_kept

type Take = dict[str, np.ndarray]

CAMERAS = ("front", "wrist")
TASK = "Schiebe den grünen Würfel"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"

_SHADE = 4  # grey levels from one frame to the next


def takes(lengths: Sequence[int] = (12, 20, 16), size: tuple[int, int] = (64, 80)) -> list[Take]:
    """A frame's top half has its number as a shade, and its bottom half is red."""
    random, made = np.random.default_rng(0), []
    for length in lengths:
        frames = np.zeros((length, *size, 3), np.uint8)
        frames[:, : size[0] // 2] = 20 + _SHADE * (np.arange(length) % 56)[:, None, None, None]
        frames[:, size[0] // 2 :] = (200, 30, 30)
        state, action = (random.normal(size=(length, n)).astype(np.float32) for n in (5, 3))
        made.append({"state": state, "action": action, "front": frames, "wrist": frames.copy()})
    return made


def numbers_shown(frames: np.ndarray) -> list[int]:
    return np.rint((frames[:, :8].mean(axis=(1, 2, 3)) - 20) / _SHADE).astype(int).tolist()


def write_video(file: Path, frames: np.ndarray, times: np.ndarray, codec: str = "libx264") -> None:
    """Its index comes first, so a cut file still opens."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(file), "w", options={"movflags": "faststart"}) as container:
        stream: Any = container.add_stream(codec, 30, {"crf": "12", "g": "5", "bf": "0"})
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *frames.shape[1:3], "yuv420p"
        context.time_base = Fraction(1, 3000)
        with priority_kept():
            container.start_encoding()
        for pixels, time in zip(frames, times, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = round(3000 * time), Fraction(1, 3000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def write_table(file: Path, columns: Mapping[str, Any]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(dict(columns)), file)


def lerobot(
    root: Path, made: Sequence[Take], version: str = "v2.1", codec: str = "libx264", fps: int = 30
) -> Path:
    """A take's `timestamp`, or its `front_times`, stand in for the regular ones."""
    times = [each.get("timestamp", np.arange(len(each["state"])) / fps) for each in made]
    tables = [
        {
            "observation.state": pa.array([*take["state"]]),
            "action": pa.array([*take["action"]]),
            "timestamp": own.astype(np.float32),
            "episode_index": np.full(len(own), index),
            "task_index": np.zeros(len(own), int),
        }
        for index, (take, own) in enumerate(zip(made, times, strict=True))
    ]
    (root / "meta").mkdir(parents=True)
    paths = (_v3 if version == "v3.0" else _v2)(root, made, tables, codec, fps)

    shapes = {"observation.state": [5], "action": [3], "timestamp": [1]}
    features = {name: {"dtype": "float32", "shape": shape} for name, shape in shapes.items()}
    for name in CAMERAS:
        features[f"observation.images.{name}"] = {
            "dtype": "video",
            "shape": made[0][name].shape[1:],
        }
    info = {"codebase_version": version, "robot_type": "so100", "fps": fps, "features": features}
    info |= {"total_episodes": len(made), "splits": {"train": "0:2", "test": f"2:{len(made)}"}}
    (root / "meta/info.json").write_text(json.dumps(info | paths))
    (root / "README.md").write_text("---\nlicense: apache-2.0\ntags:\n- LeRobot\n---\nA card.\n")
    return root


def _v2(root: Path, made: Sequence[Take], tables: list, codec: str, fps: int) -> dict[str, str]:
    data = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
    video = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
    rows = []
    for index, (take, table) in enumerate(zip(made, tables, strict=True)):
        numbers, length = {"episode_chunk": 0, "episode_index": index}, len(take["state"])
        write_table(root / data.format(**numbers), table)
        for name in CAMERAS:
            file = root / video.format(video_key=f"observation.images.{name}", **numbers)
            usual = np.arange(len(take[name])) / fps
            write_video(file, take[name], take.get(f"{name}_times", usual), codec)
        rows.append({"episode_index": index, "tasks": [TASK], "length": length})

    for name, lines in (("episodes", rows), ("tasks", [{"task_index": 0, "task": TASK}])):
        text = "".join(json.dumps(each, ensure_ascii=False) + "\r\n" for each in lines)
        (root / f"meta/{name}.jsonl").write_bytes(text.encode("utf-8-sig"))
    return {"data_path": data, "video_path": video}


def _v3(root: Path, made: Sequence[Take], tables: list, codec: str, fps: int) -> dict[str, str]:
    """The wrist camera's file begins with seven frames of something else."""
    data = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
    video = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
    first, zeros = {"chunk_index": 0, "file_index": 0}, [0] * len(made)
    whole = pa.concat_tables(map(pa.table, tables))
    write_table(root / data.format(**first), {name: whole[name] for name in whole.column_names})

    lengths = np.array([len(each["state"]) for each in made])
    index = {"episode_index": range(len(made)), "length": lengths}
    index |= {f"data/{name}": zeros for name in first}
    for name, lead in zip(CAMERAS, (0, 7), strict=True):
        key, own = f"observation.images.{name}", [each[name] for each in made]
        frames = np.concatenate([0 * own[0][:lead], *own])
        file = root / video.format(video_key=key, **first)
        write_video(file, frames, np.arange(len(frames)) / fps, codec)
        index |= {f"videos/{key}/{each}": zeros for each in first}
        index[f"videos/{key}/from_timestamp"] = (lead + lengths.cumsum() - lengths) / fps
        index[f"videos/{key}/to_timestamp"] = (lead + lengths.cumsum()) / fps
    write_table(root / "meta/episodes/chunk-000/file-000.parquet", index)
    write_table(root / "meta/tasks.parquet", {"task_index": [0], "__index_level_0__": [TASK]})
    return {"data_path": data, "video_path": video}


def robomimic(file: Path, made: Sequence[Take]) -> Path:
    """The last demonstration fails, and is in the validation mask."""
    arguments = {"robots": ["Sawyer"], "control_freq": 20, "reward_shaping": False}
    arguments["controller_configs"] = {"type": "OSC_POSE", "control_delta": True}
    with h5py.File(file, "w") as root:
        data = root.create_group("data")
        data.attrs["env_args"] = json.dumps(
            {"env_name": "Lift", "type": 1, "env_kwargs": arguments}
        )
        for index, take in enumerate(made):
            demo = data.create_group(f"demo_{index}")
            demo["actions"], demo["obs/robot0_eef_pos"] = take["action"], take["state"][:, :3]
            demo["rewards"] = np.eye(len(take["action"]))[-1] * (index < len(made) - 1)
            demo["next_obs/robot0_eef_pos"] = take["state"][:, :3]
            for name in (each for each in CAMERAS if each in take):
                demo[f"obs/{name}_image"] = take[name]
        root["mask/valid"] = np.array([f"demo_{len(made) - 1}"], "S")
    return file


def replay_buffer(root: Path, made: Sequence[Take], version: Any = 2, **codecs: Any) -> Path:
    """As diffusion_policy writes it. `codecs` has the compressors of some arrays."""
    group = zarr.open_group(root, mode="w", zarr_format=version)
    lengths = [len(next(iter(each.values()))) for each in made]
    group.create_array("meta/episode_ends", data=np.cumsum(lengths))
    for name in made[0]:
        values = np.concatenate([each[name] for each in made])
        own = {"compressors": codecs[name]} if name in codecs else {}
        chunks = (1 if own else 8, *values.shape[1:])
        settings = {"write_empty_chunks": True}
        group.create_array(f"data/{name}", data=values, chunks=chunks, config=settings, **own)
    return root
