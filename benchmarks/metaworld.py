"""On Meta-World's MT10: the experts through `collect` and `evaluate` beside a plain loop, and the
verified failures of `perturb` by task."""

import argparse
import json
import subprocess
from collections import Counter
from pathlib import Path
from statistics import fmean

from measured_command import measured

import rollyard
from rollyard.platform.worlds.gym.spec import GymSpec


def plain_loop(goals: int, seed: int = 0) -> dict[str, list[dict]]:
    """In Meta-World's own Python. With -P, this file does not hide the package of its name."""
    python = GymSpec.parse("metaworld:MT10", 96).launch("osmesa", False).python
    script = Path(__file__).with_name("metaworld_loop.py")
    command = [python, "-P", str(script), f"--goals={goals}", f"--seed={seed}"]
    return json.loads(subprocess.check_output(command))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--goals", type=int, default=50, help="of each task")
    parser.add_argument("--failures", type=int, default=100)
    parser.add_argument("--frame-every", type=int, default=40, help="steps")
    options = parser.parse_args()
    store, run, failures, config = (
        options.out / x for x in ("episodes", "run", "failures", "env.yaml")
    )
    options.out.mkdir(parents=True, exist_ok=True)
    config.write_text(f"frame_every: {options.frame_every}\n")
    env, count = ("--env", f"metaworld:MT10#{config}"), 10 * options.goals

    collected, collecting = measured("collect", *env, "--episodes", count, "--out", store)
    scored, scoring = measured(
        "evaluate", *env, "--policy=teacher", "--trials", count, "--out", run
    )
    made, making = measured("perturb", store, *env, "--count", options.failures, "--out", failures)

    plain, same = plain_loop(options.goals), 0
    for episode in rollyard.EpisodeStore(run):
        theirs = plain[episode.info.case.task][episode.info.case.seed]
        same += (episode.info.success, len(episode) - 1) == (theirs["success"], theirs["steps"])
    replays = rollyard.EpisodeStore(failures).infos()
    figures = {
        "rollouts": count,
        "plain_loop": fmean(each["success"] for task in plain.values() for each in task),
        "collect": {"rate": collected["success_rate"], **collecting},
        "evaluate": {"rate": scored["leaderboard"][0]["rate"], "same_as_plain": same, **scoring},
        "perturb": {key: made[key] for key in ("replays", "failures", "yield_by_family")} | making,
        "failures_by_task": Counter(each.case.task for each in replays if each.failed),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
