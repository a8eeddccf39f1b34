"""Whether a world model's errors in closed loop come from the policy, or from the model.

python benchmarks/error_sources.py IN-SIM IN-WORLD

The commands that a policy gave in the model are played in the simulator. If they end as the model
said, its verdict was fair, and the policy merely acted otherwise on drawn frames.
"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

import rollyard
from rollyard.platform.core.episode import CUT_SHORT, Outcome
from rollyard.platform.evaluation.results import Run
from rollyard.platform.evaluation.two_runs import paired_rows
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.storage.store import Store
from rollyard.platform.worlds.mujoco.world import SimWorld


def earns_success(world: SimWorld, episode: rollyard.Episode) -> bool:
    if episode.info.outcome in CUT_SHORT:
        return False
    world.reset({0: episode.info.case})
    world.step({0: [episode.executed.at(frame) for frame in range(1, len(episode))]})
    return world.score([0])[0].outcome == Outcome.SUCCESS


def main() -> None:
    folders = [*map(Path, sys.argv[1:])]
    world, drawn = SimWorld(Catalogue(), None), rollyard.EpisodeStore(folders[1])
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for true, estimate in paired_rows(*(Run.read(Store(each, "run")) for each in folders)):
        kind = "true successes" if true.success else "true failures"
        found = [kind]
        if true.success != estimate.success:
            is_fair = earns_success(world, drawn[estimate.index]) == estimate.success
            found.append(f"{kind} turned by the {'policy' if is_fair else 'model or judge'}")
        for name in (true.case.task_kind, "all"):
            counts[name].update(found)
    print(json.dumps(counts, sort_keys=True))


if __name__ == "__main__":
    main()
