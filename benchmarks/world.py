"""Multi-view frames a second from a world model: its own cached sampler against a long one.

The long sampler takes the steps that distillation imitates, and reads its whole context again at
each. Both continue the first frames of stored episodes by their commands, in one batch. The policy
and the judge are left out.
"""

import argparse
import json
import time
from collections.abc import Sequence
from pathlib import Path

import rollyard
from rollyard.models.world.context import Rollout
from rollyard.models.world.imagination import Imagination
from rollyard.platform.contracts.episode import Episode
from rollyard.platform.records.clips import clip_text
from rollyard.platform.records.controls import INTERVAL

_ROUNDS = 25  # of a usual rollout


def frames_per_second(imagination: Imagination, episodes: Sequence[Episode], rounds: int) -> float:
    rollouts, plans = [], []
    for each in episodes:
        case, frames = each.info.case, range(1, 1 + INTERVAL * rounds)
        rollouts.append(Rollout(case, clip_text(case, each.info.origin), [each.observation(0)]))
        plans.append([each.executed.at(min(frame, len(each) - 1)) for frame in frames])

    began = time.perf_counter()
    imagination.advance(rollouts, plans)
    return sum(map(len, plans)) / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("store", type=Path, help="episodes with the model's cameras")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=_ROUNDS)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()

    store = rollyard.EpisodeStore(options.store)
    episodes = [store[index % len(store)] for index in range(options.batch)]
    imagination = Imagination(options.checkpoint, device=options.device)
    steps, long = imagination.steps, imagination.card.models.world.learning.teacher_steps

    frames_per_second(imagination, episodes, 2)
    fast = frames_per_second(imagination, episodes, options.rounds)
    imagination.steps, imagination.cached = long, False
    slow = frames_per_second(imagination, episodes, options.rounds)

    figures = {
        "steps": steps,
        "frames_per_second": fast,
        "long_steps": long,
        "long_frames_per_second": slow,
        "ratio": fast / slow,
        "rollouts_per_hour": 3600 * fast / (INTERVAL * _ROUNDS),
    }
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
