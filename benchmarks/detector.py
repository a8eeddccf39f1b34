"""Is Rollyard's failure data worth more than random action noise, to a failure detector?

    python benchmarks/detector.py out/detector --renderer egl --device cuda

Two detectors see the same successes of `pick`, and equally many failures: one gets those of
`perturb`, and the other those of a teacher with noisy actions. Each reads an episode's last 1.5 s
at 48 px, and the named object's colour. Both are tested on rollouts of `sys1:reference` in the
test split.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from torch import Tensor, nn

import rollyard
from rollyard.actors.session import ray_session

_MOMENTS = [-16, -11, -6, -1]  # frames from an episode's end
_BATCH, _SHIFT = 64, 3  # examples, and pixels by which a batch is moved at most
_SEEDS = 3


@dataclass(frozen=True)
class Examples:
    pixels: Tensor  # uint8 [N, C, H, W]
    outcomes: list[str]

    @property
    def failed(self) -> Tensor:
        return torch.tensor([each != "success" for each in self.outcomes])

    def only(self, failed: bool, count: int | None = None) -> "Examples":
        rows = torch.nonzero(self.failed == failed)[:count, 0]
        return Examples(self.pixels[rows], [self.outcomes[row] for row in rows])


def examples_of(episodes: Iterable[rollyard.Episode]) -> Examples:
    pixels, outcomes = [], []
    for episode in episodes:
        rows, subject = np.maximum(_MOMENTS, -len(episode)), episode.info.case.subject
        assert subject and subject.rgb
        frames = [frame for view in episode.views.values() for frame in view.frames[rows]]
        colour = np.full_like(frames[0], np.multiply(subject.rgb, 255))
        stacked = np.dstack([*frames, colour])
        halved = stacked.reshape(len(stacked) // 2, 2, -1, 2, stacked.shape[2]).mean(axis=(1, 3))
        pixels.append(halved.round().astype(np.uint8))
        outcomes.append(str(episode.info.outcome))
    return Examples(torch.from_numpy(np.array(pixels)).permute(0, 3, 1, 2), outcomes)


def scores_after_training(parts: list[Examples], test: Examples, seed: int, given: Any) -> Tensor:
    torch.manual_seed(seed)
    pixels = torch.cat([each.pixels for each in parts]).to(given.device)
    failed = torch.cat([each.failed for each in parts]).float().to(given.device)
    layers, width = list[nn.Module](), pixels.shape[1]
    for wider in (48, 64, 96, 128):
        layers += [nn.Conv2d(width, wider, 3, 2, 1), nn.BatchNorm2d(wider), nn.ReLU()]
        width = wider
    network = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 1))
    network.to(given.device)

    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=given.steps)
    for _ in range(given.steps):
        rows = torch.randint(len(pixels), (_BATCH,)).to(given.device)
        batch = pixels[rows].roll(torch.randint(-_SHIFT, _SHIFT + 1, (2,)).tolist(), (2, 3))
        loss = nn.functional.binary_cross_entropy_with_logits(
            network(batch / 255)[:, 0], failed[rows]
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    with torch.inference_mode():
        return network.eval()(test.pixels.to(given.device) / 255)[:, 0].cpu()


def make_data(given: Any) -> None:
    def collect(name: str, **settings: Any) -> None:
        shared = {"out": given.out / name, "renderer": given.renderer}
        rollyard.collect(rollyard.CollectConfig(**shared, **settings))

    with ray_session(None):
        collect("successes", episodes=given.episodes, seed=1)
        replays = {"store": given.out / "successes", "out": given.out / "perturbed"}
        rollyard.perturb(
            rollyard.PerturbConfig(
                **replays, count=given.episodes, keep_near_misses=False, renderer=given.renderer
            )
        )
        collect("noisy", episodes=given.episodes, seed=2, policy="teacher+noise=0.03")
        trained = {"policy": "sys1:reference", "split": "test", "device": given.device}
        collect("policy", episodes=given.trials, seed=3, **trained)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--episodes", type=int, default=640, help="of each kind, for training")
    parser.add_argument("--trials", type=int, default=320, help="of the trained policy")
    parser.add_argument("--steps", type=int, default=800)
    parser.add_argument("--renderer", default="osmesa")
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    make_data(given)

    names = "successes", "perturbed", "noisy", "policy"
    successes, *sources, test = (examples_of(rollyard.EpisodeStore(given.out / x)) for x in names)
    count = min(int(each.failed.sum()) for each in sources)
    print(json.dumps({"failures_each": count, "tested_on": Counter(test.outcomes)}), flush=True)
    for name, source in zip(names[1:3], sources, strict=True):
        parts = [successes.only(False, count), source.only(True, count)]
        for seed in range(_SEEDS):
            scores = scores_after_training(parts, test, seed, given)
            flagged = Counter(
                x for x, score in zip(test.outcomes, scores, strict=True) if score > 0
            )
            figures = {
                "auroc": round(roc_auc_score(test.failed, scores), 3),
                "balanced_accuracy": round(balanced_accuracy_score(test.failed, scores > 0), 3),
            }
            print(
                json.dumps({"data": name, "seed": seed, **figures, "flagged": flagged}), flush=True
            )


if __name__ == "__main__":
    main()
