"""How often a case's first frames are found unlike a model's training, with its names ignored.

python benchmarks/first_frames.py
"""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import Any

from rollyard.actors.environments.environment import Opening
from rollyard.actors.environments.names import environment_of
from rollyard.models.card import REFERENCE, checkpoint_folder
from rollyard.models.exposure import read_exposure
from rollyard.platform.core.case import Case
from rollyard.platform.core.world import World
from rollyard.platform.records.first_frames import Album, is_unlike, sketch_of
from rollyard.platform.rollout.case_list import CaseList
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.settings import SceneConfig
from rollyard.platform.worlds.gym.presets.metaworld import preset
from rollyard.platform.worlds.mujoco.renderer import renderer_of
from rollyard.platform.worlds.mujoco.world import SimWorld

_CASES, _TRAINED_ON = 300, 1000
_CHANGES: dict[str, dict[str, Any]] = {
    "nothing": {},
    "the front camera, by up to 10 cm": {"task": {"camera_jitter": 0.1}},
    "the test split's rigs": {"task": {"held_out": {"rigs": "test"}}},
    "the test split's objects": {"task": {"held_out": {"assets": "test"}}},
    "the realistic look": {"look": "realistic"},
}


def sketches(world: World, cases: Sequence[Case]) -> Iterator[tuple[Case, bytes]]:
    with closing(world):
        yield from ((case, sketch_of(world.reset({0: case})[0].views)) for case in cases)


def own_scenes(change: dict[str, Any]) -> float:
    """Against `world:reference`. A rig that it lacks is passed off as its first."""
    albums = read_exposure(checkpoint_folder(REFERENCE, "world")).albums
    cases = CaseList((SceneConfig(seed=71, **change),), "test").cases(Catalogue(), range(_CASES))
    return fmean(
        is_unlike([x for x in albums if f" {case.rig_name}," in x.cameras] or albums[:1], sketch)
        for case, sketch in sketches(SimWorld(Catalogue(), renderer_of("osmesa")), cases)
    )


def metaworld(count: int, seed: int, turn: float = 0) -> list[tuple[Case, bytes]]:
    """With the corner camera `turn` degrees further round the table."""
    tasks = preset("MT10", None).config["tasks"]
    for views in (each["arguments"]["views"] for each in tasks.values()):
        aim, distance, bearing, *rest = views["corner"]
        views["corner"] = (aim, distance, bearing + turn, *rest)
    with tempfile.TemporaryDirectory() as work:
        (config := Path(work, "turned.yaml")).write_text(json.dumps({"tasks": tasks}))
        world = environment_of(f"metaworld:MT10#{config}")
        listed = world.seeded_cases("collect", seed, "train")
        assert listed
        cases = listed.cases(Catalogue(), range(count))
        return [*sketches(world.open(Opening(None, "osmesa", "cpu")), cases)]


def main() -> None:
    shares = {f"pick: {name}": own_scenes(change) for name, change in _CHANGES.items()}
    albums: dict[str, Album] = {}
    for index, (case, sketch) in enumerate(metaworld(_TRAINED_ON, 72)):
        album = albums.get(case.task, Album(task=case.task, cameras=""))
        albums[case.task] = album.adding({index: sketch})
    for turn in (0, 3, 10):
        found = metaworld(_CASES, 73, turn)
        shares[f"MT10: {turn} degrees"] = fmean(is_unlike([albums[x.task]], y) for x, y in found)
    print(json.dumps({name: round(share, 3) for name, share in shares.items()}))


if __name__ == "__main__":
    main()
