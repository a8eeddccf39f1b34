"""Writes what the shipped checkpoints learned from, by drawing their recipes' scenes again.

python benchmarks/reference_exposure.py
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from rollyard import CollectConfig
from rollyard.models.card import REFERENCE, checkpoint_folder
from rollyard.models.config import ModelKind
from rollyard.models.exposure import SHIPPED
from rollyard.platform.core.case import Case
from rollyard.platform.records.coverage import Coverage
from rollyard.platform.records.exposure import Exposure, scene_keys
from rollyard.platform.rollout.case_list import CaseList
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.settings import SceneConfig, SceneOptions
from rollyard.platform.storage.store import Store

RECIPE = Path(__file__).parents[1] / "cluster/recipes/world.yaml"


def collections() -> dict[ModelKind, list[dict[str, Any]]]:
    steps = yaml.safe_load(RECIPE.read_text())["steps"]
    return {
        "sys1": [{"out": "episodes", "preset": "sys1", "episodes": 8000}],
        "world": [x["collect"] for x in steps if "collect" in x and "split" not in x["collect"]],
    }


def cases_of(settings: dict[str, Any]) -> Iterator[Case]:
    config = CollectConfig.model_validate(settings)
    shared = {name: getattr(config, name) for name in SceneOptions.model_fields}
    listed = CaseList(tuple(SceneConfig(**shared, task=x) for x in config.task), "collect")
    yield from listed.cases(Catalogue(), range(config.episodes))


def main() -> None:
    SHIPPED.mkdir(exist_ok=True)
    for kind, sources in collections().items():
        cases = [case for settings in sources for case in cases_of(settings)]
        # Without the scenes' ids, which depend on settings that no longer matter.
        scenes = np.unique([scene_keys(each)[-1] for each in cases])
        exposure = Exposure(scenes, Coverage.union(map(Coverage.of, cases)))
        digest = Store(checkpoint_folder(REFERENCE, kind)).digest
        (SHIPPED / f"{digest}.parquet").write_bytes(exposure.to_parquet())
        print(kind, len(scenes), exposure.coverage)


if __name__ == "__main__":
    main()
