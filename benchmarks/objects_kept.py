"""How many of a scene's objects a world model still shows, after many rounds of true commands.

An object is kept if, around its true place in the fixed view, the model draws from half to twice
as many pixels of its hue as the simulator does. That does not ask for its shape.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import rollyard
from rollyard.models.world.context import Rollout
from rollyard.models.world.imagination import Imagination
from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import Episode
from rollyard.platform.core.geometry.camera import project
from rollyard.platform.core.observation import Observation
from rollyard.platform.records.clips import clip_text
from rollyard.platform.records.controls import INTERVAL

_REACH = 0.06  # of a view, around an object's place
_LIKE, _VIVID = 0.95, 0.3  # a cosine between hues, and the least share of the object's vividness
_VISIBLE = 6  # px
_MOVED = 0.03  # m


def hue_of(colours: np.ndarray) -> np.ndarray:
    return colours - colours.mean(axis=-1, keepdims=True)


def has_hue(colours: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    hues, wanted = hue_of(colours), hue_of(rgb)
    along = hues @ wanted / np.linalg.norm(wanted)
    return along > np.maximum(
        _LIKE * np.linalg.norm(hues, axis=-1), _VIVID * np.linalg.norm(wanted)
    )


def objects_in(episode: Episode, drawn: Observation, frame: int) -> Iterator[tuple[str, bool]]:
    """Those that the true frame shows, and that no container's colour could stand in for."""
    assert episode.truth
    scene, true = SceneCase.of(episode.info.case).scene, episode.observation(frame)
    camera = next(each for each in scene.rig.cameras if each.mount == "base")
    pictures = [each.views[camera.name] / 255 for each in (true, drawn)]
    size, places = len(pictures[0]), episode.truth.object_poses[..., :3]
    containers = {each.colour for each in scene.objects if each.assembly}

    for index, thing in enumerate(scene.objects):
        if thing.rgb is None or thing.colour in containers:
            continue
        column, row = project(camera, places[frame, index], true.state.tcp, size)
        rows, columns = np.indices((size, size)) + 0.5
        near = np.hypot(rows - row, columns - column) < _REACH * size
        wanted, found = (has_hue(each[near], np.array(thing.rgb)).sum() for each in pictures)
        if wanted >= _VISIBLE:
            is_moved = np.linalg.norm(places[frame, index] - places[0, index]) > _MOVED
            yield "moved" if is_moved else "untouched", wanted / 2 <= found <= 2 * wanted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("world", type=Path)
    parser.add_argument("store", type=Path)
    parser.add_argument("--rounds", type=int, nargs="+", default=[20, 80])
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()

    frames = INTERVAL * max(options.rounds)
    episodes = [each for each in rollyard.EpisodeStore(options.store) if len(each) > frames]
    rollouts = [
        Rollout(x.info.case, clip_text(x.info.case, x.info.domain), [x.observation(0)])
        for x in episodes
    ]
    commands = [[*map(each.executed.at, range(1, frames + 1))] for each in episodes]
    Imagination(options.world, device=options.device).advance(rollouts, commands)

    kept = defaultdict(list)
    for rounds in options.rounds:
        for episode, rollout in zip(episodes, rollouts, strict=True):
            frame = INTERVAL * rounds
            for kind, is_kept in objects_in(episode, rollout.seen[frame], frame):
                kept[f"{kind} after {rounds} rounds"].append(is_kept)
    figures = {name: f"{sum(each)} of {len(each)}" for name, each in sorted(kept.items())}
    print(json.dumps({"episodes": len(episodes)} | figures))


if __name__ == "__main__":
    main()
