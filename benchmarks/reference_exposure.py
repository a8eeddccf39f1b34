"""Writes what world:reference learned from, by drawing its recipe's scenes again.

Its first frames and range of actions come from the first episodes of its
collections, which are run again. So that range is a little narrower than its whole training's.

python benchmarks/reference_exposure.py
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import yaml

from rollyard import CollectConfig, EpisodeStore, collect
from rollyard.models.card import REFERENCE, checkpoint_folder
from rollyard.models.exposure import SHIPPED
from rollyard.platform.core.case import Case
from rollyard.platform.records.coverage import Coverage
from rollyard.platform.records.exposure import Exposure, ExposureRow, exposure_of, scene_keys
from rollyard.platform.rollout.case_list import CaseList
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.settings import SceneConfig, SceneOptions
from rollyard.platform.storage.store import Store

RECIPE = Path(__file__).parents[1] / "cluster/recipes/world.yaml"
_RUN_AGAIN = {"episodes": 250, "more": 150, "clumsy": 150, "student": 50, "shaky": 100}


def collections() -> list[dict[str, Any]]:
    steps = yaml.safe_load(RECIPE.read_text())["steps"]
    return [x["collect"] for x in steps if "collect" in x and "split" not in x["collect"]]


def cases_of(settings: dict[str, Any]) -> Iterator[Case]:
    config = CollectConfig.model_validate(settings)
    shared = {name: getattr(config, name) for name in SceneOptions.model_fields}
    listed = CaseList(tuple(SceneConfig(**shared, task=x) for x in config.task), "collect")
    yield from listed.cases(Catalogue(), range(config.episodes))


def sampled(sources: list[dict[str, Any]]) -> Exposure:
    rows = []
    with TemporaryDirectory() as work:
        for settings in sources:
            if count := _RUN_AGAIN.get(name := Path(settings["out"]).name):
                here = {"out": Path(work, name), "renderer": "osmesa", "device": "cpu"}
                collect(CollectConfig.model_validate(settings | here | {"episodes": count}))
                episodes = EpisodeStore(Path(work, name))
                rows += [ExposureRow.noting(each, records=False, clips=True) for each in episodes]
    return exposure_of(rows)


def main() -> None:
    SHIPPED.mkdir(exist_ok=True)
    cases = [case for settings in collections() for case in cases_of(settings)]
    # Without the scenes' ids, which depend on settings that no longer matter.
    scenes = np.unique([scene_keys(each)[-1] for each in cases])
    coverage = Coverage.union(map(Coverage.of, cases))
    exposure = replace(sampled(collections()), scenes=scenes, coverage=coverage)
    digest = Store(checkpoint_folder(REFERENCE, "world")).digest
    (SHIPPED / f"{digest}.parquet").write_bytes(exposure.to_parquet())
    print(len(scenes), coverage)


if __name__ == "__main__":
    main()
