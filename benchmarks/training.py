"""Steps a second of `train`, with Ray, DeepSpeed and the loaders, against a bare PyTorch loop.

The bare loop has the same network, precision, batch size and clipping, and its batches are already
on the device. It runs as plain PyTorch, and again with the trainer's CUDA graphs. Each timing
leaves out its first third, which holds the start-up.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch

import rollyard
from rollyard.models.training.batches import Batches
from rollyard.models.training.flattened import Flattened
from rollyard.models.training.kinds import MODELS
from rollyard.models.training.learner import Learner, MicroBatch, to_device
from rollyard.pipelines.training.train import job_of, train_quietly
from rollyard.platform.records.shard import ShardSet

_RESIDENT_BATCHES, _BARE_STEPS = 8, 120


def with_ray(config: rollyard.TrainConfig) -> float:
    marks: list[tuple[float, int]] = []
    train_quietly(config, lambda steps: marks.append((time.perf_counter(), steps)))

    times, gains = np.array(marks).T
    steps = gains.cumsum()
    steady = (gains > 0) & (steps > config.steps / 3) & (steps < config.steps)
    if steady.sum() < 5:
        raise SystemExit("The training was too short to time. Raise --steps.")
    return np.polyfit(times[steady] - times[0], steps[steady], 1)[0]


def in_memory(config: rollyard.TrainConfig) -> tuple[Learner, list[MicroBatch]]:
    job, (build, examples) = job_of(config), MODELS[config.model]
    source = Batches([*map(ShardSet, job.shards)], examples, job.card, job.config)
    card, dtype = source.fitted(), torch.bfloat16 if config.precision == "bf16" else torch.float32
    network, batches = build(card).to(config.device, dtype).train(), []
    for batch in islice(source.stream(card, 0, range(1), 1), _RESIDENT_BATCHES):
        counts = network.counts(batch)
        micro = MicroBatch(batch, tuple(counts), torch.tensor([*counts.values()]).clamp(min=1))
        batches.append(to_device(micro, next(network.parameters())))
    return network, batches


def bare(network: Learner, batches: Sequence[MicroBatch], steps: int, graphs: bool) -> float:
    flat = Flattened(network, cuda_graphs=True) if graphs else None
    weights = [each for each in (flat or network).parameters() if each.requires_grad]
    optimiser = torch.optim.AdamW(weights, 1e-4, fused=True)

    def run(count: int) -> float:
        for micro in islice(cycle(batches), count):
            loss = flat(micro)[0] if flat else micro.loss(network(micro.batch))
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimiser.step()
            optimiser.zero_grad()
        loss.item()
        return time.perf_counter()

    began, rest = run(steps // 3), steps - steps // 3
    return rest / (run(rest) - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("shards", type=Path)
    parser.add_argument("--preset", default="gpu")
    parser.add_argument("--steps", type=int, default=450)
    parser.add_argument("--batch", type=int, default=512)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        config = rollyard.TrainConfig(**vars(options), out=Path(folder, "model"), workers=1)
        figures = {"steps_per_second": (ours := with_ray(config))}

    torch.backends.cuda.enable_cudnn_sdp(False)
    network, batches = in_memory(config)
    for name in ("bare", "bare_with_graphs")[: 1 + (config.device == "cuda")]:
        limit = bare(network, batches, _BARE_STEPS, graphs=name != "bare")
        figures |= {f"{name}_steps_per_second": limit, f"share_of_{name}": ours / limit}
    print(json.dumps({name: round(value, 3) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
