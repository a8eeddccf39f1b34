"""Each task's teacher, a policy that does nothing, and the teacher with its referents swapped.

    python benchmarks/tasks.py --split test --episodes 200

Nothing is drawn. The swapped teacher is given the scene's other request, and is scored on the
first.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Sequence

import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.plugins import task_names
from rollyard.platform.core.policy import Decision, Request, Status
from rollyard.platform.core.task import task_of
from rollyard.platform.core.world import Teacher
from rollyard.platform.rollout.case_list import CaseList
from rollyard.platform.rollout.loop import roll_out_one
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.settings import SceneConfig
from rollyard.platform.worlds.mujoco.world import SimWorld


class Idle:
    """It claims success at once. One that waited would only time out, and never be scored."""

    def decide(self, requests: Sequence[Request]) -> list[Decision]:
        return [Decision(Status.COMPLETE) for _ in requests]


def measure(kind: str, split: str, episodes: int, controls: int) -> dict[str, object]:
    config, catalogue = SceneConfig.model_validate({"task": kind, "split": split}), Catalogue()
    world, start = SimWorld(catalogue, None), time.process_time()
    outcomes, rounds = Counter[str](), []
    for case in CaseList((config,), "benchmark").cases(catalogue, range(episodes)):
        info = roll_out_one(Teacher(world), "teacher", world, case).info
        outcomes[str(info.outcome)] += 1
        rounds.append(len(info.rounds))
    seconds = (time.process_time() - start) / episodes

    pairs = CaseList((config,), "benchmark", variants=("base", "other_target"))
    idle = swapped = 0
    for index in range(controls):
        asked, other = map(SceneCase.of, pairs.cases(catalogue, range(2 * index, 2 * index + 2)))
        idle += roll_out_one(Idle(), "idle", world, asked).info.success
        done = roll_out_one(Teacher(world), "teacher", world, other)
        assert done.truth
        swapped += task_of(asked).score(asked, done.measured, done.truth) == Outcome.SUCCESS

    return {
        "task": kind,
        "teacher": f"{outcomes.pop('success', 0)} of {episodes}",
        "failures": outcomes,
        "idle": f"{idle} of {controls}",
        "swapped": f"{swapped} of {controls}",
        "rounds": dict(zip(("least", "median"), np.percentile(rounds, (0, 50)), strict=True)),
        "cpu_seconds_an_episode": round(seconds, 2),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", nargs="+", choices=task_names(), default=task_names())
    parser.add_argument("--split", choices=("train", "dev", "test"), default="dev")
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--controls", type=int, help="scenes for each control; default --episodes")
    given = parser.parse_args()
    for name in given.task:
        controls = given.episodes if given.controls is None else given.controls
        print(json.dumps(measure(name, given.split, given.episodes, controls)), flush=True)
