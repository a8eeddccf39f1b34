"""Qwen3.5's architectures with random weights: a typed decision against the same reply as text.

Both read the same two views and instruction with the same backbone, one request at a time. The
text is made by `generate`, held to the length of a real reply. Training memory is the peak of one
AdamW step, in each stage.
"""

import argparse
import gc
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

import numpy as np
import torch
import transformers
from moment import INSTRUCTION, usual_request
from random_qwen import SIZES, save_without_weights

from rollyard.models.card import Card
from rollyard.models.sys1.backbones import vlm_reader
from rollyard.models.sys1.batch import pack
from rollyard.models.sys1.layers.network import Sys1Network
from rollyard.models.sys1.model import Sys1, TypedThinker
from rollyard.models.sys1.native import ASK, WrittenReply, write_reply
from rollyard.models.sys1.prompt import prompt_of
from rollyard.models.training.learner import to_device

_IMAGE_SIZE = 256
_PATH = np.linspace((0.512, -0.034, 0.211, 0.123, 1), (0.586, 0.047, 0.145, 0.567, 1), 8).round(3)
_REPLY = WrittenReply(waypoints=_PATH.tolist()).model_dump_json()


def card_of(folder: Path, stage: str) -> Card:
    learning = {"stage": stage, "feature_cache_gb": 0}
    sys1 = {"backbone": str(folder), "backbone_image_size": _IMAGE_SIZE, "learning": learning}
    data = {"views": ["wrist", "front"], "image_size": _IMAGE_SIZE, "data_tag": "S-sim"}
    return Card(
        kind="sys1",
        models={"sys1": sys1},
        data=data | {"clip_context": 4, "clip_future": 4},
        scales={"shift": {"mean": [0] * 3, "spread": [0.03] * 3}},
    )


def milliseconds(work: Callable[[int], object], repeats: int) -> float:
    """Every call ends by reading its result back from the device."""
    seconds = []
    for seed in range(repeats):
        began = time.perf_counter()
        work(seed)
        seconds.append(time.perf_counter() - began)
    return 1000 * median(seconds)


def latencies(card: Card, network: Sys1Network) -> dict[str, float]:
    model, reader = Sys1(card, TypedThinker(card, network.eval())), network.backbone.reader
    tokens = len(reader.form.words(_REPLY))

    def write(seed: int, tokens: int = tokens) -> None:
        prompt = prompt_of(usual_request(_IMAGE_SIZE, seed), card)
        write_reply(reader, prompt, ASK, min_new_tokens=tokens, max_new_tokens=tokens)

    write(0, tokens=3)
    typed = milliseconds(lambda seed: model.decide(usual_request(_IMAGE_SIZE, seed)), 15)
    text = milliseconds(write, 1)
    return {"decision_ms": typed, "text_ms": text, "text_tokens": tokens, "ratio": text / typed}


def training_gb(card: Card, network: Sys1Network, batch: int) -> float:
    trained = [each for each in network.train().parameters() if each.requires_grad]
    optimiser = torch.optim.AdamW(trained)
    prompts = [prompt_of(usual_request(_IMAGE_SIZE, seed), card) for seed in range(batch)]

    torch.cuda.reset_peak_memory_stats()
    outputs = network(to_device(pack(prompts, card), trained[0]))
    (outputs.paths.shift.square().mean() - outputs.choices[..., 0].mean()).backward()
    optimiser.step()
    return torch.cuda.max_memory_allocated() / 1e9


def measure(size: str, folder: Path, device: str, batch: int) -> dict[str, Any]:
    config = save_without_weights(size, folder, [INSTRUCTION, ASK, _REPLY] * 2)
    with torch.device(device):
        base = transformers.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)

    figures = {"parameters_b": base.num_parameters() / 1e9}
    for stage in ("frozen", "lora"):
        card = card_of(folder, stage)
        with mock.patch.object(vlm_reader, "load_model", lambda _: base):
            network = Sys1Network(card).to(device, torch.bfloat16)
        if stage == "frozen":
            figures |= latencies(card, network)
        if device == "cuda":
            figures[f"{stage}_training_gb"] = training_gb(card, network, batch)
    return {"size": size} | {name: round(value, 2) for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=["4b", "9b"])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--batch", type=int, default=4)
    options = parser.parse_args()

    torch.backends.cuda.enable_cudnn_sdp(False)
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(measure(size, Path(folder), options.device, options.batch)))
        gc.collect()


if __name__ == "__main__":
    main()
