"""How fast Sys1 trains on a VLM, with random weights and no example read twice.

    python benchmarks/vlm_training.py smolvlm SHARDS --earlier CHECKOUT
    python benchmarks/vlm_training.py qwen SHARDS --batch 4 16

smolvlm gives the examples a second of `train`, here and in a checkout of an earlier release, which
must have built the shards. qwen gives the share of an H100's peak that the 9B preset reaches in a
bare loop. Only the products of real tokens with the backbone's matrices count as arithmetic.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import transformers
from random_qwen import SIZES, random_model, save_without_weights
from training import bare, in_memory
from training_memory import texts_of

import rollyard
from rollyard.models.sys1.backbones import vlm_reader

_PEAK = 989e12  # dense bf16, by NVIDIA's data sheet
_NO_CACHE = {"feature_cache_gb": 0.001}
_BATCH = 16  # of the preset
_TIMED = """
import json, sys, rollyard, training
print(training.with_ray(rollyard.TrainConfig(**json.loads(sys.argv[1]))))
"""


def smolvlm(given: argparse.Namespace, folder: Path) -> dict[str, float]:
    transformers.AutoProcessor.from_pretrained(given.backbone).save_pretrained(folder / "vlm")
    random_model(given.backbone).save_pretrained(folder / "vlm")
    sys1 = {"backbone": str(folder / "vlm"), "learning": _NO_CACHE}
    settings = {"model": "sys1", "shards": str(given.shards), "models": {"sys1": sys1}}
    settings |= {"preset": "gpu,smolvlm" if given.device == "cuda" else "smolvlm"}

    def rate(checkout: Path, steps: int) -> float:
        own = json.dumps(settings | {"steps": steps, "out": str(folder / str(steps))})
        paths = os.pathsep.join([str(checkout), os.environ.get("PYTHONPATH", "")])
        command, variables = [sys.executable, "-c", _TIMED, own], os.environ | {"PYTHONPATH": paths}
        printed = subprocess.check_output(command, cwd=checkout / "benchmarks", env=variables)
        print(f"{checkout}: {printed.split()[-1].decode()} steps a second", file=sys.stderr)
        return _BATCH * float(printed.split()[-1])

    now, before = rate(Path(__file__).parents[1], 5 * given.steps), rate(given.earlier, given.steps)
    return {"examples_a_second": now, "earlier": before, "ratio": now / before}


def arithmetic(network: Any, batches: Sequence[Any]) -> float:
    """Of a mean forward pass."""
    reader, counts = network.network.backbone.reader, Counter[str]()
    read, continue_rows = reader.read, reader.continue_rows

    def reading(scripts: Any, *rest: Any, **named: Any) -> Any:
        counts["tokens"] += sum(len(each.ids) for each in scripts)
        counts["patches"] += sum(len(each.images) for each in scripts) * 4 * reader.form.side**2
        return read(scripts, *rest, **named)

    def continuing(prefix: Any, rows: Any, *rest: Any) -> Any:
        counts["tokens"] += sum(map(len, rows))
        return continue_rows(prefix, rows, *rest)

    with mock.patch.multiple(reader, read=reading, continue_rows=continuing), torch.no_grad():
        for micro in batches:
            network(micro.batch)
    layers = {"tokens": reader.language.layers, "patches": reader.model.model.visual.blocks}
    sizes = {k: sum(x.numel() for x in v.parameters() if x.ndim == 2) for k, v in layers.items()}
    return 2 * sum(counts[name] * size for name, size in sizes.items()) / len(batches)


def qwen_loop(given: argparse.Namespace, folder: Path, base: Any, batch: int) -> tuple[Any, Any]:
    sys1 = {"backbone": str(folder), "learning": _NO_CACHE}
    own = {"shards": given.shards, "out": folder / "out", "device": given.device, "batch": batch}
    config = rollyard.TrainConfig(model="sys1", preset="qwen3.5-9b", models={"sys1": sys1}, **own)
    with mock.patch.object(vlm_reader, "load_model", lambda _: base):
        return in_memory(config)


def qwen(given: argparse.Namespace, folder: Path) -> dict[str, float]:
    torch.backends.cuda.enable_cudnn_sdp(False)
    save_without_weights(given.size, folder, texts_of(given.shards))
    base, figures = random_model(folder, given.device), {}
    for batch in given.batch:
        network, batches = qwen_loop(given, folder, base, batch)
        work, rate = arithmetic(network, batches), bare(network, batches, 12, graphs=False)
        figures[f"examples_a_second_at_{batch}"] = rate * batch
        figures[f"share_of_peak_at_{batch}"] = work * rate / _PEAK
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=("smolvlm", "qwen"))
    parser.add_argument("shards", type=lambda path: Path(path).absolute())
    parser.add_argument("--earlier", type=lambda path: Path(path).absolute())
    parser.add_argument("--backbone", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--steps", type=int, default=15, help="of the earlier release")
    parser.add_argument("--size", choices=SIZES, default="9b")
    parser.add_argument("--batch", type=int, nargs="+", default=[4], help="on one GPU")
    parser.add_argument("--device", default="cuda")
    given = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        figures = (smolvlm if given.model == "smolvlm" else qwen)(given, Path(folder))
    print(json.dumps({name: round(value, 3) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
