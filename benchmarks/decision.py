"""Milliseconds from a request to its reply, for one Sys1 on one CPU core, and perhaps a GPU.

A detector's work follows the objects that it sees, so give a model with one a --run of its own.
"""

import argparse
import json
import os
import time
from collections.abc import Iterator
from itertools import count, islice

import numpy as np
import torch
from moment import request_with, usual_request

import rollyard
from rollyard.platform.robots.rizon import CONTROL_PERIOD


def requests_of(run: str) -> Iterator[rollyard.Sys1Request]:
    for episode in rollyard.EpisodeStore(run):
        for frame in (each.frame for each in episode.info.rounds):
            views = [episode.views[name].frames[frame] for name in ("wrist", "front")]
            yield request_with(views, episode.info.case.goals[0].instruction)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", nargs="?", default="reference")
    parser.add_argument("--decisions", type=int, default=200)
    parser.add_argument("--image-size", type=int, default=128)
    parser.add_argument("--run", help="whose views and instructions to use, for random pixels")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()

    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    torch.backends.cuda.enable_cudnn_sdp(False)  # as a policy's actor does
    model, seconds = rollyard.Sys1.load(options.checkpoint, options.device), []
    random = (usual_request(options.image_size, seed) for seed in count())
    for request in islice(
        requests_of(options.run) if options.run else random, options.decisions + 3
    ):
        began = time.perf_counter()
        model.decide(request)
        seconds.append(time.perf_counter() - began)

    median, slow = np.percentile(seconds[3:], [50, 99])
    figures = {"p50_ms": 1000 * median, "p99_ms": 1000 * slow, "periods": slow / CONTROL_PERIOD}
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
