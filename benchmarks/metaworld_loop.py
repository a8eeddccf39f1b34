"""Meta-World's experts on MT10, in a plain loop with nothing of Rollyard. Run it in a Python
that has `metaworld`. For each task and goal it prints the outcome, steps and first state."""

import argparse
import json
import warnings

import metaworld
from metaworld.policies import ENV_POLICY_MAP


def rollout(name: str, kind: type, goal: metaworld.Task) -> dict:
    env, expert = kind(), ENV_POLICY_MAP[name]()
    env.set_task(goal)
    observation, _ = env.reset()
    found = {"first": observation.tolist(), "success": False, "steps": 0}
    while found["steps"] < 500 and not found["success"]:
        observation, _, _, _, info = env.step(expert.get_action(observation.copy()))
        found |= {"success": bool(info["success"]), "steps": found["steps"] + 1}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--goals", type=int, default=50, help="of each task")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    suite, found = metaworld.MT10(seed=options.seed), {}
    for name, kind in suite.train_classes.items():
        goals = [each for each in suite.train_tasks if each.env_name == name][: options.goals]
        found[name] = [rollout(name, kind, goal) for goal in goals]
    print(json.dumps(found))


if __name__ == "__main__":
    main()
