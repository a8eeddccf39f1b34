"""The estimate of `train --dry-run` against a GPU's peak, for Qwen3.5 with LoRA and random weights.

The peak is what PyTorch reserved over a few steps of the real trainer, in a Ray Train worker. It
lacks the CUDA context, so the estimate's allowance for that is left out too.
"""

import argparse
import json
import tempfile
from pathlib import Path
from unittest import mock

import torch
from random_qwen import SIZES, random_model, save_without_weights

import rollyard
from rollyard.actors.process_group import run_in_group
from rollyard.actors.session import ray_session
from rollyard.models.sys1.backbones import vlm_reader
from rollyard.models.training.train_job import TrainJob
from rollyard.pipelines.training.train import job_of
from rollyard.platform.records.shard import Shard, ShardSet


def texts_of(shards: Path) -> list[str]:
    """So that the prompts take about as many tokens as with Qwen's own tokenizer."""
    episodes, general = ShardSet(shards).parts_of("train")
    read = [*map(Shard.read, episodes[:1] + general[:1])]
    inputs = [each.inputs for shard in read for kind in "TBG" for each in shard.records(kind)]
    return [text for each in inputs for text in (each.instruction, each.question) if text] + [
        f" {text}" for each in inputs for text in each.candidates
    ]


def write_peak(job: TrainJob, device: str, out: Path) -> None:
    from rollyard.models.training.trainer import fit

    with mock.patch.object(vlm_reader, "load_model", lambda name: random_model(name, device)):
        fit(job, lambda _: None, lambda _: None)
    out.write_text(
        json.dumps([torch.cuda.max_memory_reserved(), torch.cuda.max_memory_allocated()])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shards", type=Path)
    parser.add_argument("--size", choices=SIZES, default="9b")
    parser.add_argument("--batch", type=int, default=4, help="the preset's share on 16 GPUs")
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--activation-checkpointing", action="store_true")
    parser.add_argument("--device", default="cuda")
    settings = vars(parser.parse_args())

    with tempfile.TemporaryDirectory() as name, ray_session(None):
        qwen, peak, device = Path(name, "qwen"), Path(name, "peak.json"), settings["device"]
        save_without_weights(settings.pop("size"), qwen, texts_of(settings["shards"]))
        settings |= {"preset": "qwen3.5-9b,lora", "models": {"sys1": {"backbone": str(qwen)}}}
        config = rollyard.TrainConfig(model="sys1", out=Path(name, "sys1"), workers=1, **settings)

        estimate = rollyard.train(config.model_copy(update={"dry_run": True})).memory
        job = job_of(config)
        run_in_group(lambda: write_peak(job, device, peak), 1, 1, int(device == "cuda"))
        reserved, allocated = (round(size / 1e9, 2) for size in json.loads(peak.read_text()))

    tensors = round(estimate.total_gb - estimate.runtime_gb, 2)
    figures = {"estimate_gb": tensors, "peak_gb": reserved, "peak_in_use_gb": allocated}
    print(json.dumps(figures | {"parts": estimate.model_dump()}))


if __name__ == "__main__":
    main()
