"""Every family in every task that it fits: its yield, its labels and its corrections.

    python benchmarks/failures.py --split test --each 4

Nothing is drawn. Each label is checked by a second reading of the stored poses and contacts.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from second_reading import SecondReading

from rollyard.pipelines.data.collect import CollectConfig
from rollyard.pipelines.parts_job import manifest_of
from rollyard.platform.core.episode import Episode
from rollyard.platform.core.plugins import task_names
from rollyard.platform.core.world import Teacher
from rollyard.platform.failures.choice import replay_job
from rollyard.platform.failures.config import ReplayConfig
from rollyard.platform.failures.staged.replayer import Replayer, StagedJob
from rollyard.platform.rollout.case_list import CaseList
from rollyard.platform.rollout.loop import roll_out_one
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.settings import SceneConfig
from rollyard.platform.storage.episodes import EpisodeStore, pack_episodes
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.part import write_part
from rollyard.platform.worlds.mujoco.simulation import Simulation
from rollyard.platform.worlds.mujoco.world import SimWorld


class BlindReplayer(Replayer):
    def _film(self, simulation: Simulation, states: np.ndarray) -> dict[str, np.ndarray]:
        return {}


def write_store(root: Path, episodes: Sequence[Episode]) -> None:
    manifest = manifest_of("episodes", "collect", CollectConfig(out=root), {})
    with open_output(root, manifest) as output:
        output.commit(write_part(root, range(len(episodes)), pack_episodes(episodes)))
        output.finish()


def write_sources(root: Path, kind: str, split: str, count: int) -> None:
    config, catalogue = SceneConfig.model_validate({"task": kind, "split": split}), Catalogue()
    cases, world = (
        CaseList((config,), "benchmark").cases(catalogue, range(count)),
        SimWorld(catalogue, None),
    )
    write_store(root, [roll_out_one(Teacher(world), "teacher", world, x) for x in cases])


def failures_of(
    root: Path, each: int, families: Sequence[str] = (), corrections: bool = True
) -> Iterator[tuple[str, list[Episode], Counter[str]]]:
    """For each family that fits the store, its episodes and its counts."""
    summaries = EpisodeStore(root).summaries()
    for family in replay_job(root, summaries, ReplayConfig(), "osmesa").config.mix:
        if family in (families or [family]):
            config = ReplayConfig(mix={family: 1}, corrections=corrections, keep_near_misses=False)
            job, counts = replay_job(root, summaries, config, "osmesa"), Counter[str]()
            assert isinstance(job, StagedJob)
            maker = BlindReplayer(job)
            yield family, [x for unit in range(each) for x in maker.make(unit, counts)], counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", nargs="+", choices=task_names(), default=task_names())
    parser.add_argument("--family", nargs="+", default=())
    parser.add_argument("--split", choices=("train", "dev", "test"), default="dev")
    parser.add_argument("--each", type=int, default=4, help="failures of a family in a task")
    parser.add_argument("--sources", type=int, default=8, help="episodes of a task")
    parser.add_argument("--no-corrections", action="store_true")
    parser.add_argument("--verbose", action="store_true", help="print every explanation")
    given = parser.parse_args()

    totals = defaultdict[str, Counter[str]](Counter)
    for kind in given.task:
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder, "sources")
            write_sources(root, kind, given.split, given.sources)
            made = failures_of(root, given.each, given.family, not given.no_corrections)
            for family, episodes, counts in made:
                own = Counter({name.partition(".")[0]: x for name, x in counts.items()})
                for episode in episodes:
                    if (change := episode.info.perturbation) and change.verified:
                        problems = SecondReading(episode).problems()
                        own.update({"wrong_" + x.partition(":")[0] for x in problems})
                        if problems or given.verbose:
                            print(kind, family, episode.info.failure, *problems, file=sys.stderr)
                del own["kept"], own["offset_replays"], own["offset_misses"]
                for name in (kind, family, "all"):
                    totals[name] += own
                totals[kind]["families"] += bool(own["failures"])
    for name, counts in totals.items():
        print(json.dumps({name: counts}))


if __name__ == "__main__":
    main()
