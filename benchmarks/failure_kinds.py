"""How the true rollouts of an agreement study failed, and which of them the estimate passed.

python benchmarks/failure_kinds.py REFERENCE ESTIMATE
"""

import json
import re
import sys
from collections import defaultdict
from pathlib import Path

from rollyard.platform.evaluation.results import Run
from rollyard.platform.evaluation.rollout_row import RolloutRow
from rollyard.platform.evaluation.two_runs import paired_rows
from rollyard.platform.storage.store import Store

# By the words of a failure's explanation. The first that fits counts.
_CONTACT = {
    "wrong place": r"(let go of|slipped out of).* instead of|was left|pushed into",
    "drop": r"let go of|slipped out of|came off|had no hold of it|stayed lower",
    "topple": r"knocked|never came to rest",
    "miss": r"grippers? closed",
}
_OTHER = {"wrong object": r"gripper (took|pushed)", "no attempt": r""}


def kind_of(row: RolloutRow) -> str:
    words = row.failure.explanation if row.failure else ""
    return next(kind for kind, found in (_CONTACT | _OTHER).items() if re.search(found, words))


def main() -> None:
    pairs = paired_rows(*(Run.read(Store(Path(each), "run")) for each in sys.argv[1:]))
    passed, errors = defaultdict(list), defaultdict(list)
    for true, estimate in pairs:
        errors[true.policy, true.success].append(true.success != estimate.success)
        if not true.success:
            passed[kind_of(true)].append(estimate.success)

    failures = sum(map(len, passed.values()))
    figures = {
        "contact_share": round(sum(len(passed[kind]) for kind in _CONTACT) / failures, 3),
        "false_successes": {kind: f"{sum(x)} of {len(x)}" for kind, x in passed.items()},
    }
    for (policy, success), wrong in errors.items():
        name = "false_failures" if success else "false_successes"
        figures[f"{name} of {policy}"] = f"{sum(wrong)} of {len(wrong)}"
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
