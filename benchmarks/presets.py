"""Do a preset's states, pixels and outcomes equal those of the benchmark's own plain loop?

    python benchmarks/presets.py libero:object-0 --scripted --out out/presets

Case 0 follows a script or seeded actions, and case 1 seeded actions. `evaluate` replays both in
chunks, at 1 worker and at 2.
"""

import argparse
import json
import os
import subprocess
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import yaml

import rollyard
from rollyard.actors.session import ray_session
from rollyard.platform.worlds.gym.spec import GymSpec

_CHUNK, _SEEDED_STEPS = 7, 15


class Replay:
    """It knows a case by its first state and pictures, and stops where the plain loop did."""

    def __init__(self, files: list[str]) -> None:
        self._loops = [dict(np.load(each)) for each in files]

    def decide(self, requests: list[rollyard.Request]) -> list[rollyard.Decision]:
        return [*map(self._decision, requests)]

    def _decision(self, request: Any) -> rollyard.Decision:
        now, step = request.observation, round(request.observation.time * request.embodiment.rate)
        (loop,) = (
            each
            for each in self._loops
            if np.array_equal(each["pixels"][step : step + 1], [[*now.views.values()]])
        )
        if not len(rows := loop["actions"][step : step + _CHUNK]):
            return rollyard.Decision(rollyard.Status.ESCALATE)
        return rollyard.Decision(rollyard.Status.EXECUTE, rollyard.Plan.of_actions(rows))


def plain_loop(env: str, seed: int, plan: str, file: Path) -> None:
    """With -P, the scripts beside the program hide no package of the same name."""
    python = GymSpec.parse(env, None).launch("osmesa", False).python
    variables = {"MUJOCO_GL": "osmesa", "PYOPENGL_PLATFORM": "osmesa", "PYTHONPATH": ""}
    command = [python, "-P", Path(__file__).with_name("plain_loops.py"), env, str(seed), plan, file]
    subprocess.run(command, env=os.environ | variables, check=True)


def compared(episode: rollyard.Episode, loop: Any) -> dict[str, Any]:
    steps, rate = len(loop["states"]), episode.embodiment.rate
    frames = [
        np.array_equal(frame, loop["pixels"][round(time * rate), camera])
        for camera, view in enumerate(episode.views.values())
        for time, frame in zip(view.times, view.frames, strict=True)
        if round(time * rate) < steps
    ]
    states = episode.measured.vector[:steps]
    return {
        "steps": steps - 1,
        "state_gap": float(np.abs(states - loop["states"]).max()) if len(states) == steps else None,
        "equal_frames": f"{sum(frames)} of {len(frames)}",
        "success": [bool(loop["success"]), episode.info.success],
        "same_words": str(loop["words"]) in ("", episode.info.case.goals[0].instruction),
        "fault": episode.conduct.detail,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env")
    parser.add_argument(
        "--scripted",
        action="store_true",
        help="Lift, object-0, transfer_cube, pusht or a task of Meta-World",
    )
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--out", type=Path, required=True)
    given = parser.parse_args()
    out = given.out.absolute() / given.env.replace(":", "-")
    out.mkdir(parents=True, exist_ok=True)

    files = [out / "0.npz", out / "1.npz"]
    for seed, file in enumerate(files):
        plan = "scripted" if given.scripted and not seed else str(_SEEDED_STEPS)
        if not file.exists():
            plain_loop(given.env, seed, plan, file)

    config = out / "replay.yaml"
    config.write_text(yaml.safe_dump({"arguments": {"files": [*map(str, files)]}}))
    env = given.env
    if env.startswith("metaworld:"):
        (cameras := out / "cameras.yaml").write_text("arguments: {cameras: [corner2]}")
        env += f"#{cameras}"
    os.chdir(Path(__file__).parent)
    with ray_session(None) if any(given.workers) else nullcontext():
        for workers in given.workers:
            run, policy = out / f"run-{workers}", f"presets:Replay#{config}"
            rollyard.evaluate(
                rollyard.EvaluateConfig(env=env, policy=policy, trials=2, workers=workers, out=run)
            )
            for episode, file in zip(rollyard.EpisodeStore(run), files, strict=True):
                found = compared(episode, dict(np.load(file)))
                print(json.dumps({"env": given.env, "workers": workers, **found}), flush=True)


if __name__ == "__main__":
    main()
