"""`cluster/recipes/failures.yaml`, at a share of its size.

    python benchmarks/failure_rate.py out/rate --share 0.02

The hourly rate counts the collection of the sources and each step's start-up, but not Ray's
or the exports. The real lerobot, in `.tools/lerobot`, then reads every row of those.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from round_trips import other_side

from rollyard import EpisodeStore, ExportConfig, export
from rollyard.actors.session import ray_session
from rollyard.pipelines.cluster.recipe import read_recipe
from rollyard.pipelines.commands import function_of

RECIPE = Path(__file__).parents[1] / "cluster/recipes/failures.yaml"
_SIZES = {"collect": "episodes", "perturb": "count"}


def exported(config: ExportConfig) -> dict[str, int]:
    """For each label, the rows in which lerobot gives another value than the store has."""
    export(config)
    out, wanted = Path(str(config.out)), []
    other_side(out.parent, "read", out, seen := out.with_suffix(".npz"))
    for episode in EpisodeStore(config.stores[0]):
        info, failure = episode.info, episode.info.failure
        family = info.perturbation.family if info.perturbation else None
        wanted += [
            {  # the better half of a boundary pair has not failed
                "failure": family if failure else "none",
                "failure_stage": failure.stage if failure else "none",
                "failure_explanation": failure.explanation if failure else "none",
                "failure_time": np.float32(failure.time if failure else -1),
                "progress": np.float32(episode.progress[row]),
                "is_correction": bool(info.correction and row >= info.correction.frame),
            }
            for row in range(len(episode))
        ]
    found = np.load(seen)
    unequal = {key: int((found[key] != [x[key] for x in wanted]).sum()) for key in wanted[0]}
    return {"rows": len(wanted), **unequal}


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
            else:
                print(json.dumps({"step": command, **exported(config)}), flush=True)
    print(json.dumps({"failures": failures, "an_hour": round(3600 * failures / seconds)}))


if __name__ == "__main__":
    main()
