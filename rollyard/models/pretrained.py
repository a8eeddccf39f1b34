"""Where a pretrained model's files are, and its network made from them."""

import os
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

from rollyard.platform.core.errors import DamageError
from rollyard.platform.storage.files import FileSum, writing_to
from rollyard.platform.storage.location import is_url, locate
from rollyard.platform.storage.s3 import S3Path
from rollyard.platform.storage.store import Store


@cache
def source_of(name: str) -> str:
    """What Hugging Face's loaders take. Weights that are staged on S3 come once to each node."""
    root = locate(name) if is_url(name) else None
    if not isinstance(root, S3Path):
        return name

    store = Store(root, "weights")
    store.require_finished()
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rollyard")
    folder = home / store.digest
    with writing_to(home):
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.is_dir():
                _fetch(root, store.manifest.files, folder)
    return str(folder)


def load_pretrained(kind: Any, name: str, subfolder: str = "") -> Any:
    """A class of transformers or diffusers. On the meta device, only its config is read.

    It has the precision of its files. The weights then stay mapped from those, and take memory only
    as the caller reads them, to cast them or to take its slice.
    """
    source = source_of(name)
    if torch.get_default_device().type != "meta":
        dtype = _stored_dtype(source, subfolder) if hasattr(kind, "load_config") else "auto"
        return kind.from_pretrained(source, subfolder=subfolder, dtype=dtype)
    if hasattr(kind, "load_config"):
        return kind.from_config(kind.load_config(source, subfolder=subfolder))

    from transformers import AutoConfig

    config = AutoConfig.from_pretrained(source, subfolder=subfolder)
    return getattr(kind, "from_config", kind)(config)


def add_lora(model: torch.nn.Module, rank: int, targets: str) -> None:
    """In fp32. peft gives it the model's precision, which would round a checkpoint's weights."""
    import peft

    lora = peft.LoraConfig(r=rank, lora_alpha=rank, target_modules=targets)
    peft.inject_adapter_in_model(lora, model)
    for name, weights in model.named_parameters():
        if ".lora_" in name:
            weights.data = weights.data.float()


def _stored_dtype(source: str, subfolder: str) -> torch.dtype:
    """Of the largest tensor. diffusers has no `auto`."""
    pattern = f"{subfolder}/diffusion_pytorch_model[-.][0-9s]*afetensors"
    if not Path(source).is_dir():
        source = snapshot_download(source, allow_patterns=pattern)
    tensors = (each for file in Path(source).glob(pattern) for each in load_file(file).values())
    return max(tensors, key=torch.numel, default=torch.empty(0)).dtype


def _fetch(root: S3Path, files: dict[str, FileSum], folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "draft")
        for name, expected in files.items():
            if ".." in Path(name).parts or Path(name).is_absolute():
                raise DamageError(f"{root} lists {name}, which is outside it. Stage it again.")
            if (root / name).is_file():
                (root / name).download(draft / name)
            if not (draft / name).is_file() or FileSum.of_file(draft / name) != expected:
                raise DamageError(f"{root / name} is missing or altered. Stage the model again.")
        draft.rename(folder)
