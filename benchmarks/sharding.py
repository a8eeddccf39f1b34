"""What each CPU worker holds of a pretrained model under ZeRO-3, and whether its loss is right.

    python benchmarks/sharding.py SHARDS --workers 2 4

The models are SmolVLM-256M with LoRA, and a fully tuned Wan with random weights.
"""

import argparse
import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock
from weakref import WeakSet

import torch
import video_models
from torch import distributed
from worker_group import changed, fit_all

import rollyard
from rollyard.models.training.sharding.weights import Sharded
from rollyard.pipelines.training.train import job_of

_WAN = {"num_attention_heads": 12, "attention_head_dim": 64, "num_layers": 12, "ffn_dim": 3072}


@contextmanager
def watching_weights() -> Iterator[dict[str, int]]:
    """Bytes in this worker. Whatever it gathers in a pass counts for as long as it is alive."""
    from rollyard.models.training import trainer
    from rollyard.models.training.flattened import Flattened

    found, gathered = dict.fromkeys(("held", "gathered"), 0), WeakSet[Any]()
    load, forward, gather = trainer._network, Flattened.forward, distributed.all_gather

    def loading(*arguments: Any) -> Any:
        Path("/proc/self/clear_refs").write_text("5")  # the peak begins again
        before, (network, sharded) = _memory("VmRSS"), load(*arguments)
        found["loading"] = _memory("VmHWM") - before
        weights = [*network.parameters()]
        found["whole"] = sum(each.numel() * each.element_size() for each in weights)
        found["largest"] = max(each.numel() * each.element_size() for each in weights)
        found["held"] = sum((x.matrix.own if isinstance(x, Sharded) else x).nbytes for x in weights)
        return network, sharded

    def gathering(outputs: list[torch.Tensor], *arguments: Any) -> None:
        # Gloo's own thread lets go of its tensors a moment after the call, so it gets others.
        gather(received := [*map(torch.empty_like, outputs)], *arguments)
        for output, part in zip(outputs, received, strict=True):
            output.detach().copy_(part)
        gathered.add(outputs[0].untyped_storage())
        found["gathered"] = max(found["gathered"], sum(each.nbytes() for each in gathered))

    def passing(*arguments: Any) -> Any:
        with mock.patch.object(distributed, "all_gather", gathering):
            return forward(*arguments)

    with (
        mock.patch.object(trainer, "_network", loading),
        mock.patch.object(Flattened, "forward", passing),
    ):
        yield found


def _memory(name: str) -> int:
    return 1024 * int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shards", type=Path)
    parser.add_argument("--workers", type=int, nargs="+", default=[2, 4])
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        wan = video_models.save("wan", Path(scratch, "wan"), sizes=_WAN)
        learning = {"own_share": 0, "chunks": 1}
        kinds = {
            "smolvlm": ("sys1", "smolvlm,lora", {"sys1": {"backbone_image_size": 64}}),
            "wan": ("world", "cpu", {"world": wan | {"context": 1, "learning": learning}}),
        }
        same = {"shards": options.shards, "out": Path(scratch, "out"), "steps": 2, "batch": 4}
        jobs = {
            name: job_of(rollyard.TrainConfig(model=model, preset=preset, models=models, **same))
            for name, (model, preset, models) in kinds.items()
        }
        # A share has its own noise, so every run takes a batch in four shares.
        alone = fit_all(1, {name: changed(each, accumulation=4) for name, each in jobs.items()})
        for workers in options.workers:
            settings = {"zero_stage": 3, "accumulation": 4 // workers}
            sharded = {name: changed(each, **settings) for name, each in jobs.items()}
            for name, (trained, _, watched) in fit_all(workers, sharded, watching_weights).items():
                whole, largest = watched[0]["whole"], watched[0]["largest"]
                sizes = {
                    "whole": whole,
                    "limit": 1.2 * whole / workers + largest,
                    "peak_of_weights": max(each["held"] + each["gathered"] for each in watched),
                    "peak_in_loading": max(each["loading"] for each in watched),
                }
                figures = {f"{key}_mb": round(size / 1e6) for key, size in sizes.items()}
                figures["losses"] = trained.history.losses["total"]
                figures["one_workers"] = alone[name][0].history.losses["total"]
                print(json.dumps({"model": name, "workers": workers} | figures), flush=True)


if __name__ == "__main__":
    main()
