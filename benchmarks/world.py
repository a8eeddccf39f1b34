"""Multi-view frames a second from a world model's cached sampler, against its teacher's long one.

The long sampler takes the steps that distillation imitates. It keeps nothing between chunks, and
makes its context's keys and values again at each step. With --graphs, the other side is the same
sampler without CUDA graphs. Both continue the first frames of stored episodes by their commands,
a round at a time and in turns. The policy and the judge are left out.
"""

import argparse
import json
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torchmetrics.functional.image import peak_signal_noise_ratio

import rollyard
from rollyard.models.vision import stacked_views
from rollyard.models.world.context import Rollout
from rollyard.models.world.imagination import Imagination
from rollyard.platform.core.episode import Episode
from rollyard.platform.records.clips import clip_text
from rollyard.platform.records.controls import INTERVAL

_ROUNDS = 25  # of a usual rollout


def rolled_out(
    imagination: Imagination, episodes: Sequence[Episode], rounds: int
) -> tuple[float, torch.Tensor]:
    """Frames a second, and each rollout's last frame."""
    rollouts, plans = [], []
    for each in episodes:
        case, frames = each.info.case, range(1, 1 + INTERVAL * rounds)
        rollouts.append(Rollout(case, clip_text(case, each.info.origin), [each.observation(0)]))
        plans.append([each.executed.at(min(frame, len(each) - 1)) for frame in frames])

    began = time.perf_counter()
    imagination.advance(rollouts, plans)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    rate = sum(map(len, plans)) / (time.perf_counter() - began)
    return rate, torch.from_numpy(stacked_views([each.seen[-1] for each in rollouts])).float()


def compared(
    short: Imagination, long: Imagination, episodes: Sequence[Episode], rounds: int, repeats: int
) -> dict[str, float]:
    for each in (short, long):
        rolled_out(each, episodes, rounds)

    rates = []
    for _ in range(repeats):
        (fast, ours), (slow, theirs) = (rolled_out(x, episodes, rounds) for x in (short, long))
        rates.append((fast, slow, fast / slow))
    fast, slow, ratio = np.median(rates, axis=0)
    return {
        "batch": len(episodes),
        "steps": short.steps,
        "frames_per_second": fast,
        "long_steps": long.steps,
        "long_frames_per_second": slow,
        "ratio": ratio,
        "least_ratio": min(each for _, _, each in rates),
        "rollouts_per_hour": 3600 * fast / (INTERVAL * _ROUNDS),
        "last_frame_psnr": peak_signal_noise_ratio(ours, theirs, data_range=255).item(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("store", type=Path, help="episodes with the model's cameras")
    parser.add_argument("--teacher", type=Path, help="what it was distilled from; or else itself")
    parser.add_argument("--graphs", action="store_true", help="compare with and without them")
    parser.add_argument("--batch", type=int, nargs="+", default=[64])
    parser.add_argument("--rounds", type=int, default=_ROUNDS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()

    store = rollyard.EpisodeStore(options.store)
    episodes = [store[index % len(store)] for index in range(max(options.batch))]
    short = Imagination(options.checkpoint, device=options.device)
    long = Imagination(options.teacher or options.checkpoint, device=options.device)
    long.graphs.enabled = False
    if not options.graphs:
        long.steps, long.cached = short.card.models.world.learning.teacher_steps, False
    elif not short.graphs.enabled:
        parser.error("--graphs needs a compact model and --device cuda")

    for batch in options.batch:
        figures = compared(short, long, episodes[:batch], options.rounds, options.repeats)
        print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
