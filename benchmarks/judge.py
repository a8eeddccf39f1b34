"""A judge's errors in each task, on episodes whose true outcome and progress are known.

python benchmarks/judge.py JUDGE STORE...
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

import rollyard
from rollyard.models.judge.loading import load_judge
from rollyard.models.judge.verdict import judged_progress


def main() -> None:
    checkpoint, *stores = map(Path, sys.argv[1:])
    network, uncovered = load_judge(checkpoint, "cpu"), 0
    found = defaultdict(list)
    for store in stores:
        result = rollyard.judge(rollyard.JudgeConfig(checkpoint=str(checkpoint), store=store))
        uncovered += result.uncovered
        for row, episode in zip(result.episodes, rollyard.EpisodeStore(store), strict=True):
            if not (row.uncovered or row.learned):
                case, seen = episode.info.case, [*map(episode.observation, range(len(episode)))]
                read = judged_progress(network, case, seen)
                assert read is not None and episode.progress is not None
                clock = np.linspace(0, 1, len(episode))
                errors = [np.abs(each - episode.progress).mean() for each in (read, clock)]
                for name in (case.task_kind, "all"):
                    found[name].append((episode.info.success, row.judged == "success", *errors))

    figures: dict[str, object] = {"uncovered": uncovered}
    for name, rows in found.items():
        true, judged, error, clocks = np.array(rows).T
        figures[name] = {
            "false_successes": f"{judged[true == 0].sum():.0f} of {(true == 0).sum()}",
            "false_failures": f"{(1 - judged[true == 1]).sum():.0f} of {(true == 1).sum()}",
            "progress_error": round(error.mean(), 3),
            "of_the_clock_alone": round(clocks.mean(), 3),
        }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
