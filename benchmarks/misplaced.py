"""The false successes of a perfect world model that misreads its first frame by a few millimetres.

python benchmarks/misplaced.py IN-SIM --mm 0 2 5

Each failure of the run is run again in the simulator, with everything on the table moved that far
in one direction. The policy sees the scene as it then is.
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from rollyard.actors.environments.environment import Simulator
from rollyard.actors.policy_server import Serving
from rollyard.actors.policy_spec import PolicySpec
from rollyard.actors.rollout_worker import RolloutJob
from rollyard.platform.core.case import Case, SceneCase
from rollyard.platform.core.seeding import random_stream
from rollyard.platform.evaluation.rollout_row import read_rows
from rollyard.platform.policies.config import ServingConfig
from rollyard.platform.rollout.case_list import CaseList
from rollyard.platform.rollout.rules import Rules


def misplaced(case: Case, distance: float) -> SceneCase:
    scene, way = SceneCase.of(case).scene, random_stream("way", case.id).uniform(0, 2 * np.pi)
    shift = distance * np.array([np.cos(way), np.sin(way)])
    places = (tuple((shift + each.position).tolist()) for each in scene.objects)
    pairs = zip(scene.objects, places, strict=True)
    objects = tuple(each.model_copy(update={"position": place}) for each, place in pairs)
    moved = scene.model_copy(update={"objects": objects})
    return SceneCase.of(case).model_copy(update={"scene": moved})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="of `evaluate`, under the default rules")
    parser.add_argument("--mm", type=float, nargs="+", default=[0, 2, 5])
    given = parser.parse_args()

    failures = [each for each in read_rows(given.run) if not each.success]
    specs = {name: PolicySpec.parse(name) for name in {each.policy for each in failures}}
    serving, no_cases = Serving.of(ServingConfig(), "mujoco", Rules()), CaseList((), "misplaced")
    policies = tuple(specs.values())
    job = RolloutJob(given.run, no_cases, policies, Simulator(), serving, 1, "osmesa", here=True)
    worker = job.start()
    for mm in given.mm:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for row in failures:
            case = misplaced(row.case, mm / 1000)
            (episode,) = worker.roll_out(specs[row.policy], [case], lambda ask: ask)
            for name in (row.case.task_kind, "all"):
                counts[name].update(failures=1, passed=int(episode.info.success))
        print(json.dumps({"mm": mm, **counts}, sort_keys=True), flush=True)


if __name__ == "__main__":
    main()
