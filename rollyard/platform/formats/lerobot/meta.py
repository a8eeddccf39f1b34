"""The files that describe a whole LeRobot export. `meta/info.json` comes last, and finishes it."""

import json
from typing import Any, cast

import numpy as np
import pyarrow as pa

from rollyard.platform.formats.exporting.flat import LEROBOT, number_names
from rollyard.platform.formats.exporting.labels import TEXTS
from rollyard.platform.formats.files.tree import Folder
from rollyard.platform.formats.files.video import pixel_format
from rollyard.platform.formats.lerobot.layout import INFO, REMAINDERS, filled
from rollyard.platform.formats.lerobot.parquet import numbers_of, read_table
from rollyard.platform.formats.lerobot.statistics import ColumnTally, Stats, picture_stats
from rollyard.platform.formats.lerobot.writer import (
    DATA,
    FILES_PER_CHUNK,
    HISTOGRAM,
    VIDEOS,
    LeRobotWriter,
    numbers_of_batch,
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
    """Over every row. lerobot's own tools average the episodes' quantiles, which is too narrow."""
    plan, tree = writer.plan, Folder(writer.out)
    rows, columns = plan.frames, writer.columns(plan.first, 0)
    tallies = {name: ColumnTally(rows, each.shape[1:]) for name, each in columns.items()}
    colours = {key: np.zeros((3, 256)) for key in plan.pictures}
    for numbers in map(numbers_of_batch, range(len(writer.batches))):
        table = read_table(tree, filled(DATA, **numbers))
        for name, tally in tallies.items():
            tally.add(cast(np.ndarray, numbers_of(table[name])))

        table = read_table(tree, filled(REMAINDERS, **numbers), lambda x: x.startswith(HISTOGRAM))
        for key, histogram in colours.items():
            histogram += np.sum(table[HISTOGRAM + key].to_pylist(), axis=0).reshape(3, 256)

    stats = {name: tally.stats() for name, tally in tallies.items()}
    return stats | {key: picture_stats(histogram) for key, histogram in colours.items()}


def _info(writer: LeRobotWriter) -> dict[str, Any]:
    plan, fps = writer.plan, int(writer.fps) if writer.fps.is_integer() else writer.fps
    split = min(plan.splits) if len(plan.splits) == 1 else "all"
    return {
        "codebase_version": "v3.0",
        "robot_type": plan.note.mapping.robot,
        "total_episodes": len(plan.episodes),
        "total_frames": plan.frames,
        "total_tasks": len(plan.tasks),
        "chunks_size": FILES_PER_CHUNK,
        "data_files_size_in_mb": 100,
        "video_files_size_in_mb": 200,
        "fps": fps,
        # A split is a range here. Where they are mixed, each episode's row has its own.
        "splits": {split: f"0:{len(plan.episodes)}"},
        "data_path": DATA,
        "video_path": VIDEOS if plan.pictures else None,
        "features": _features(writer, fps),
    }


def _features(writer: LeRobotWriter, fps: float) -> dict[str, dict[str, Any]]:
    first, features = writer.plan.first, dict[str, dict[str, Any]]()
    for key, shape in writer.plan.pictures.items():
        height, width, _ = shape
        facts: dict[str, Any] = {"height": height, "width": width, "channels": 3, "fps": fps}
        facts |= {"is_depth_map": False, "codec": writer.codec, "pix_fmt": pixel_format(shape)}
        features[key] = {
            "dtype": "video",
            "shape": shape,
            "names": ["height", "width", "channels"],
            "info": {f"video.{name}": fact for name, fact in facts.items()} | {"has_audio": False},
        }
    robot = first.embodiment
    named = {
        LEROBOT.state: number_names(robot, "state"),
        LEROBOT.action: number_names(robot, "action"),
    } | writer.plan.layout.names
    for name, values in writer.columns(first, 0).items():
        names = named.get(name) or None
        shape = values.shape[1:] or (1,)
        features[name] = {"dtype": values.dtype.name, "shape": shape, "names": names}
    return features | {name: {"dtype": "string", "shape": [1], "names": None} for name in TEXTS}
