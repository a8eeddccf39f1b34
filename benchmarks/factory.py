"""Episodes and verified failures an hour, on all of this machine, with Ray already running."""

import argparse
import json
import tempfile
import time
from pathlib import Path

import rollyard
from rollyard.actors.session import ray_session


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=1500)
    parser.add_argument("--failures", type=int, default=300)
    parser.add_argument("--renderer", default="osmesa")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    shared = {"renderer": options.renderer, "workers": options.workers}

    with tempfile.TemporaryDirectory() as name, ray_session(None):
        store, out = Path(name, "episodes"), Path(name, "failures")
        made = rollyard.collect(
            rollyard.CollectConfig(out=store, episodes=options.episodes, **shared)
        )

        began = time.perf_counter()
        config = rollyard.PerturbConfig(store=store, out=out, count=options.failures, **shared)
        replayed = rollyard.perturb(config)
        seconds = time.perf_counter() - began

    figures = {
        "episodes_per_hour": round(3600 * made.episodes / made.seconds),
        "steps_per_second": round(made.frames / made.seconds),
        "failures_per_hour": round(3600 * replayed.failures / seconds),
        "teacher_success_rate": made.success_rate,
        "yield_by_family": {k: round(v.rate, 2) for k, v in replayed.yield_by_family.items()},
        "yield_by_offset": {k: round(v.rate, 2) for k, v in replayed.yield_by_offset.items()},
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
