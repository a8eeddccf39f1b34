"""The files that describe a whole LeRobot export. `meta/info.json` comes last, and finishes it."""

import json
from collections import defaultdict
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from rollyard.platform.formats.exporting.flat import LEROBOT, number_names
from rollyard.platform.formats.files.video import pixel_format
from rollyard.platform.formats.lerobot.layout import INFO
from rollyard.platform.formats.lerobot.statistics import Stats, pooled
from rollyard.platform.formats.lerobot.writer import (
    DATA,
    FILES_PER_CHUNK,
    TEXTS,
    VIDEOS,
    LeRobotWriter,
    parquet_of,
)
from rollyard.platform.storage.files import write_atomically, write_files
from rollyard.platform.storage.store import LICENCE_FILE


def finish_lerobot(writer: LeRobotWriter) -> None:
    import pandas  # lerobot reads each task's text from a pandas index

    plan = writer.plan
    index = pandas.Index(plan.tasks, name="task", dtype=object)
    tasks = pandas.DataFrame({"task_index": range(len(plan.tasks))}, index)
    files = {
        "meta/tasks.parquet": parquet_of([pa.Table.from_pandas(tasks)]),
        "meta/stats.json": json.dumps(_stats(writer)).encode(),
    }
    write_files(
        writer.out, files | ({LICENCE_FILE: plan.licence_text} if plan.licence_text else {})
    )
    write_atomically(writer.out / INFO, json.dumps(_info(writer), indent=1).encode())


def _stats(writer: LeRobotWriter) -> dict[str, Stats]:
    batches: dict[str, list[Stats]] = defaultdict(list)
    for batch in range(len(writer.batches)):
        table = pq.ParquetFile(pa.BufferReader(writer.index_file(batch).read_bytes())).read()
        columns: dict[str, dict[str, list]] = defaultdict(dict)
        for name in (each for each in table.column_names if each.startswith("stats/")):
            _, key, measure = name.split("/")
            columns[key][measure] = table[name].to_pylist()
        for key, own in columns.items():
            episodes = [
                {name: each[row] for name, each in own.items()} for row in range(len(table))
            ]
            batches[key].append(pooled(episodes))
    return {key: pooled(each) for key, each in batches.items()}


def _info(writer: LeRobotWriter) -> dict[str, Any]:
    plan, fps = writer.plan, int(writer.fps) if writer.fps.is_integer() else writer.fps
    splits = {each.split for each in plan.summaries}
    return {
        "codebase_version": "v3.0",
        "robot_type": plan.note.mapping.robot,
        "total_episodes": len(plan.summaries),
        "total_frames": sum(each.frames for each in plan.summaries),
        "total_tasks": len(plan.tasks),
        "chunks_size": FILES_PER_CHUNK,
        "data_files_size_in_mb": 100,
        "video_files_size_in_mb": 200,
        "fps": fps,
        # A split is a range here. Where they are mixed, each episode's row has its own.
        "splits": {splits.pop() if len(splits) == 1 else "all": f"0:{len(plan.summaries)}"},
        "data_path": DATA,
        "video_path": VIDEOS if plan.first.views else None,
        "features": _features(writer, fps),
    }


def _features(writer: LeRobotWriter, fps: float) -> dict[str, dict[str, Any]]:
    first, features = writer.plan.first, dict[str, dict[str, Any]]()
    for name, view in first.views.items():
        height, width, _ = shape = view.frames.shape[1:]
        facts = {"height": height, "width": width, "channels": 3, "fps": fps, "is_depth_map": False}
        facts |= {"codec": writer.codec, "pix_fmt": pixel_format(shape)}
        features[LEROBOT.camera(first, name)] = {
            "dtype": "video",
            "shape": shape,
            "names": ["height", "width", "channels"],
            "info": {f"video.{key}": fact for key, fact in facts.items()} | {"has_audio": False},
        }
    for name, values in writer.columns(first, 0).items():
        names = number_names(first) if name in (LEROBOT.state, LEROBOT.action) else None
        shape = values.shape[1:] or (1,)
        features[name] = {"dtype": values.dtype.name, "shape": shape, "names": names}
    return features | {name: {"dtype": "string", "shape": [1], "names": None} for name in TEXTS}
