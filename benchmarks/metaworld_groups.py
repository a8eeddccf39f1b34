"""A run of Meta-World's 50 tasks, scored as SmolVLA is: the mean of four groups by difficulty.

    python benchmarks/metaworld_groups.py OUT/run

The groups are those of `lerobot`'s Meta-World environment. The other 28 tasks are easy.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import mean

GROUPS = {
    "medium": (
        *("basketball", "bin-picking", "box-close", "coffee-pull", "coffee-push", "hammer"),
        *("peg-insert-side", "push-wall", "soccer", "sweep", "sweep-into"),
    ),
    "hard": ("assembly", "hand-insert", "pick-out-of-hole", "pick-place", "push", "push-back"),
    "very hard": ("disassemble", "pick-place-wall", "shelf-place", "stick-pull", "stick-push"),
}


def scores(rates: dict[str, float]) -> dict[str, float]:
    if len(rates) != 50:
        raise SystemExit(f"The run scores {len(rates)} tasks. Evaluate on all of metaworld:MT50.")
    rest = {task.removesuffix("-v3"): rate for task, rate in rates.items()}
    groups = {name: mean(map(rest.pop, tasks)) for name, tasks in GROUPS.items()}
    groups = {"easy": mean(rest.values()), **groups}
    return groups | {"mean of groups": mean(groups.values()), "mean of tasks": mean(rates.values())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    rates: dict[str, dict[str, float]] = defaultdict(dict)
    for row in json.loads((parser.parse_args().run / "results.json").read_bytes())["results"]:
        if row["rate"] is not None:
            rates[row["policy"]][row["task"]] = row["rate"]
    print(json.dumps({policy: scores(own) for policy, own in rates.items()}, indent=1))


if __name__ == "__main__":
    main()
