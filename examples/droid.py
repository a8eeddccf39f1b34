"""Imports DROID as Ctrl-World lays it out: `python examples/droid.py FOLDER STORE`."""

import json
import sys
from pathlib import Path

import av

import rollyard

CAMERAS = ("exterior_1", "exterior_2", "wrist")
RATE, EVERY = 15, 3  # rows a second, and rows to each video frame


def frames_of(file):
    with av.open(file) as video:
        return [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]


folder, out = Path(sys.argv[1]), sys.argv[2]
with rollyard.EpisodeWriter(
    out,
    fps=RATE,
    source="DROID",
    licence="MIT",
    licence_text=(folder / "LICENSE").read_text(),
    robot="franka",
    domain="real",
    state=["observation.state.cartesian_position", "observation.state.gripper_position"],
    action=["action.cartesian_position", "action.gripper_position"],
    action_meaning="absolute",
) as writer:
    for file in sorted(folder.glob("annotation/*/*.json")):
        notes = json.loads(file.read_text())
        videos = (frames_of(folder / each["video_path"]) for each in notes["videos"])
        times = [row / RATE for row in range(0, notes["raw_length"], EVERY)]
        writer.add(
            f"{file.parent.name}/{file.stem}",
            {k: rows for k, rows in notes.items() if k.startswith(("observation.", "action."))},
            dict(zip(CAMERAS, videos, strict=True)),
            camera_times=dict.fromkeys(CAMERAS, times),
            instruction=notes["texts"][0],
            success=notes["success"],
            split=file.parent.name,
        )
