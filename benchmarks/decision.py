"""Milliseconds from a request to its reply, for one Sys1 on one CPU core."""

import argparse
import json
import os
import time

import numpy as np
import torch
from moment import usual_request

import rollyard
from rollyard.platform.robots.rizon import CONTROL_PERIOD


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", nargs="?", default="reference")
    parser.add_argument("--decisions", type=int, default=200)
    parser.add_argument("--image-size", type=int, default=128)
    options = parser.parse_args()

    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    model, seconds = rollyard.Sys1.load(options.checkpoint), []
    for seed in range(options.decisions + 3):
        request, began = usual_request(options.image_size, seed), time.perf_counter()
        model.decide(request)
        seconds.append(time.perf_counter() - began)

    median, slow = np.percentile(seconds[3:], [50, 99])
    figures = {"p50_ms": 1000 * median, "p99_ms": 1000 * slow, "periods": slow / CONTROL_PERIOD}
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
