"""How often a Sys1 escalates at the start of a scene, for sentences that it never trained on.

    rollyard collect --episodes 12 --seed 9 --image-size 384 --set task.objects=[3,4] --out scenes
    python benchmarks/wordings.py scenes reference reference-open

Each sentence is tried in `--scenes` scenes. `lift` and `caveat` must be carried out.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

import rollyard
from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import Episode

SENTENCES = Path(__file__).with_suffix(".yaml")


def request(episode: Episode, sentence: str, size: int) -> rollyard.Sys1Request:
    case, first = SceneCase.of(episode.info.case), episode.observation(0)
    names = [f"the {each.description}" for each in case.scene.objects]
    own = names.pop(case.goals[0].referents[0])
    views = {
        name: Image.fromarray(view).resize((size, size), Image.Resampling.NEAREST)
        for name, view in first.views.items()
    }
    return rollyard.Sys1Request(
        [
            rollyard.TextBlock(sentence.format(object=own, other=names[0])),
            *(rollyard.ImageBlock(view, name) for name, view in views.items()),
            rollyard.StateBlock(
                first.state.tcp.tolist(), first.state.gripper, first.commanded.gripper
            ),
        ]
    )


def escalations(
    model: rollyard.Sys1, sentences: Sequence[str], episodes: Iterator[Episode], scenes: int
) -> dict[str, float]:
    shares = {}
    for each in sentences:
        asked = [request(x, each, model._card.view_size) for x in islice(episodes, scenes)]
        shares[each] = float(np.mean([x.status == "escalate" for x in model.decide_all(asked)]))
    return shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("checkpoints", nargs="+")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--scenes", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()

    episodes = [*rollyard.EpisodeStore(given.store)]
    for checkpoint in given.checkpoints:
        model, figures, wrong = rollyard.Sys1.load(checkpoint, given.device), {}, []
        for kind, sentences in yaml.safe_load(SENTENCES.read_text("utf-8"))[given.split].items():
            shares = escalations(model, sentences, cycle(episodes), given.scenes)
            figures[kind] = round(float(np.mean([*shares.values()])), 3)
            is_ordinary = kind in ("lift", "caveat")
            wrong += [text for text, share in shares.items() if (share > 0.5) == is_ordinary]
        print(json.dumps({"checkpoint": checkpoint, "escalates": figures, "mostly_wrong": wrong}))


if __name__ == "__main__":
    main()
