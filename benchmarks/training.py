"""Steps a second of `train`, with Ray, DeepSpeed and the loaders, against a bare PyTorch loop.

The bare loop has the same network, precision, batch size and clipping, and its batches are already
on the device. Each side leaves out its first third, which holds the start-up.
"""

import argparse
import json
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch

import rollyard
from rollyard.models.batches import Batches
from rollyard.models.kinds import MODELS
from rollyard.models.learner import to_device
from rollyard.pipelines.train import job_of, train_quietly
from rollyard.platform.records.shard_set import ShardSet

_RESIDENT_BATCHES = 8


def with_ray(config: rollyard.TrainConfig) -> float:
    marks: list[tuple[float, int]] = []
    train_quietly(config, lambda steps: marks.append((time.perf_counter(), steps)))

    times, gains = np.array(marks).T
    steps = gains.cumsum()
    steady = (gains > 0) & (steps > config.steps / 3) & (steps < config.steps)
    if steady.sum() < 5:
        raise SystemExit("The training was too short to time. Raise --steps.")
    return np.polyfit(times[steady] - times[0], steps[steady], 1)[0]


def bare(config: rollyard.TrainConfig) -> float:
    job, (build, examples) = job_of(config), MODELS[config.model]
    batches = Batches([*map(ShardSet, job.shards)], examples, job.card, job.config)
    card, dtype = batches.fitted(), torch.bfloat16 if config.precision == "bf16" else torch.float32
    torch.backends.cuda.enable_cudnn_sdp(False)
    network = build(card).to(config.device, dtype).train()
    weights = [each for each in network.parameters() if each.requires_grad]
    optimiser = torch.optim.AdamW(weights, 1e-4, fused=True)

    stream = islice(batches.stream(card, 0, range(1), 1), _RESIDENT_BATCHES)
    resident = cycle([to_device(batch, weights[0]) for batch in stream])

    def run(steps: int) -> float:
        for batch in islice(resident, steps):
            terms = network(batch).values()
            loss = sum(each.weight * each.total / each.count.clamp(min=1) for each in terms)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimiser.step()
            optimiser.zero_grad()
        loss.item()
        return time.perf_counter()

    warm_up = config.steps // 3
    began = run(warm_up)
    return (config.steps - warm_up) / (run(config.steps - warm_up) - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("shards", type=Path)
    parser.add_argument("--preset", default="gpu")
    parser.add_argument("--steps", type=int, default=240)
    parser.add_argument("--batch", type=int, default=512)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        config = rollyard.TrainConfig(**vars(options), out=Path(folder, "model"), workers=1)
        ours, limit = with_ray(config), bare(config)
    figures = {"steps_per_second": ours, "bare_steps_per_second": limit, "ratio": ours / limit}
    print(json.dumps({name: round(value, 3) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
