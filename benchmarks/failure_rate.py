"""The steps of `cluster/recipes/failures.yaml` that simulate, at a share of their size.

    python benchmarks/failure_rate.py out/rate --share 0.02

The hourly rate counts the collection of the sources and each step's start-up, but not Ray's.
"""

import argparse
import json
import time
from pathlib import Path

from rollyard.actors.session import ray_session
from rollyard.pipelines.cluster.recipe import read_recipe
from rollyard.pipelines.commands import function_of

RECIPE = Path(__file__).parents[1] / "cluster/recipes/failures.yaml"
_SIZES = {"collect": "episodes", "perturb": "count"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--share", type=float, default=0.02)
    parser.add_argument("--renderer", default="warp")
    given = parser.parse_args()

    failures, seconds = 0, 0.0
    with ray_session(None):
        for command, config in read_recipe(RECIPE, given.out.absolute()):
            if size := _SIZES.get(command):
                changes = {
                    size: round(getattr(config, size) * given.share),
                    "renderer": given.renderer,
                }
                began = time.perf_counter()
                result = function_of(command)(config.model_copy(update=changes)).model_dump()
                took = time.perf_counter() - began
                failures, seconds = failures + result.get("failures", 0), seconds + took
                print(json.dumps({"step": command, "took": round(took, 1), **result}), flush=True)
    print(json.dumps({"failures": failures, "an_hour": round(3600 * failures / seconds)}))


if __name__ == "__main__":
    main()
