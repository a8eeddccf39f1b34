"""MT10 through `evaluate`, beside a plain loop that draws every step as Meta-World does.

    python benchmarks/metaworld_speed.py --renderer egl --out out/speed

The policy gives chunks of 10 actions and sees two 128 px views. The plain loop runs the first
`--plain-trials` of the same cases, and the pixels are compared at each step that the policy reads.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import yaml
from plain_loops import CHUNK, circling

import rollyard
from rollyard.platform.worlds.gym.spec import GymSpec

_CAMERAS = ["corner2", "gripperPOV"]


class Circling:
    def decide(self, requests: list[rollyard.Request]) -> list[rollyard.Decision]:
        chunks = (circling(round(80 * each.observation.time)) for each in requests)
        return [
            rollyard.Decision(rollyard.Status.EXECUTE, rollyard.Plan.of_actions(x)) for x in chunks
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=lambda path: Path(path).absolute(), required=True)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--plain-trials", type=int, default=10)
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--renderer", default="osmesa")
    given = parser.parse_args()
    given.out.mkdir(parents=True)
    os.chdir(Path(__file__).parent)

    settings = {"arguments": {"cameras": _CAMERAS}, "step_limit": given.steps}
    (config := given.out / "env.yaml").write_text(yaml.safe_dump(settings))
    own = {name: getattr(given, name) for name in ("trials", "workers", "renderer")}
    own |= {"env": f"metaworld:MT10#{config}", "policy": "metaworld_speed:Circling"}
    python = GymSpec.parse(own["env"], None).launch(given.renderer, False).python
    began = time.perf_counter()
    rollyard.evaluate(rollyard.EvaluateConfig(image_size=128, out=given.out / "run", **own))
    seconds, run = time.perf_counter() - began, rollyard.EpisodeStore(given.out / "run")
    rate = sum(each.frames - 1 for each in run.summaries()) / seconds
    print(json.dumps({"seconds": round(seconds), "steps_a_second": round(rate)}), flush=True)

    gl = {"MUJOCO_GL": given.renderer, "PYOPENGL_PLATFORM": given.renderer, "PYTHONPATH": ""}
    steps, plain_seconds, equal = 0, 0.0, []
    for episode in (run[index] for index in range(given.plain_trials)):
        case, file = episode.info.case, given.out / "plain.npz"
        name = f"metaworld:{case.task},MT10,128,{','.join(_CAMERAS)}"
        words = [name, str(case.seed), f"circling:{given.steps}", file]
        subprocess.run([python, "-P", "plain_loops.py", *words], env=os.environ | gl, check=True)
        loop = dict(np.load(file))
        steps, plain_seconds = steps + len(loop["actions"]), plain_seconds + float(loop["seconds"])
        for step in range(0, len(loop["actions"]), CHUNK):
            seen = [episode.views[each].nearest(step / 80) for each in _CAMERAS]
            equal.append(np.array_equal(seen, loop["pixels"][step]))

    plain = steps / plain_seconds  # without its start-up, where ours has it
    figures = {
        "plain": round(plain),
        "ratio": round(rate / plain, 1),
    }
    print(json.dumps(figures | {"equal_looks": f"{sum(equal)} of {len(equal)}"}))


if __name__ == "__main__":
    main()
