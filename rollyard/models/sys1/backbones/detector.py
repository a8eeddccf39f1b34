"""A frozen SigLIP: how well each of some objects in a picture fits each name."""

import logging
import os
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
import transformers
from PIL import Image
from torch import Tensor
from torch.nn import functional
from transformers import AutoConfig, AutoTokenizer, SiglipModel

from rollyard.models.pretrained import load_pretrained, source_of
from rollyard.models.vision import to_unit_range
from rollyard.platform.core.errors import RollyardError

FOLDER_VARIABLE = "ROLLYARD_DETECTOR"

_SIDE = 160  # pixels of a crop. It names objects as well as at its own 224, for half the work.
_MARGIN = 1.2  # radii around an object's centre
_GRAIN = 96  # steps across a view, so that an object at rest gives the same crop again
_PROMPT = "a photo of a {}."
# Some objects fit every name a little. A name's score is relative to these.
_EVERYDAY = (
    "object thing toy ball box can bottle cup bowl plate tool fruit vegetable food block cube "
    "container utensil bag shoe book phone pen brush sponge towel lid jar battery key remote clock "
    "hat glove animal doll car tape cable rock candy bread egg soap candle"
)


class Detector:
    def __init__(self, name: str, device: str) -> None:
        transformers.logging.disable_progress_bar()
        # It warns of the special tokens in SigLIP's own config, which nothing here reads.
        transformers.logging.get_logger("transformers.configuration_utils").setLevel(logging.ERROR)
        name = os.environ.get(FOLDER_VARIABLE) or name
        # Three times as fast on a CPU that has such instructions, and far slower on any other.
        half = torch.device(device).type == "cuda" or torch.cpu._is_avx512_bf16_supported()
        dtype = torch.bfloat16 if half else torch.float32
        try:
            if (kind := AutoConfig.from_pretrained(source_of(name)).model_type) != "siglip":
                raise RollyardError(f"{name} is a {kind} model. Give a SigLIP as the detector.")
            self._model = load_pretrained(SiglipModel, name).to(device, dtype).eval()
            self._tokenizer = AutoTokenizer.from_pretrained(source_of(name))
        except (OSError, ValueError) as error:
            raise RollyardError(
                f"Cannot read the detector {name} ({type(error).__name__}). Download it, and set "
                f"{FOLDER_VARIABLE} to its folder."
            ) from None
        self._everyday = self._read(_EVERYDAY.split())
        self._name = lru_cache(maxsize=1024)(lambda text: self._read([text])[0])
        self._crop = lru_cache(maxsize=1024)(lambda pixels: self._see([pixels])[0])

    @torch.no_grad()
    def scores(self, crops: Sequence[bytes], names: Sequence[str]) -> Tensor:
        """`[crops, names]`: the log-odds of each name against all the everyday ones."""
        # A CPU gains little from a batch. Alone, a crop has one result whatever its neighbours.
        on_gpu = self._model.device.type == "cuda"
        seen = self._see(crops) if on_gpu else torch.stack([*map(self._crop, crops)])
        seen = seen * self._model.logit_scale.float().exp()
        named = torch.stack([*map(self._name, names)])
        return seen @ named.T - (seen @ self._everyday.T).logsumexp(dim=1, keepdim=True)

    def _see(self, crops: Sequence[bytes]) -> Tensor:
        pixels = torch.frombuffer(bytearray().join(crops), dtype=torch.uint8)
        pixels = pixels.to(self._model.device).view(-1, _SIDE, _SIDE, 3).permute(0, 3, 1, 2)
        pixels = to_unit_range(pixels, self._model.logit_scale)
        seen = self._model.vision_model(pixels, interpolate_pos_encoding=True)
        return functional.normalize(seen.pooler_output.float(), dim=-1)

    @torch.no_grad()
    def _read(self, names: Sequence[str]) -> Tensor:
        prompts = [*map(_PROMPT.format, names)]
        words = self._tokenizer(prompts, padding="max_length", truncation=True, return_tensors="pt")
        read = self._model.text_model(words.input_ids.to(self._model.device))
        return functional.normalize(read.pooler_output.float(), dim=-1)


def crop_of(view: np.ndarray, x: float, y: float, radius: float) -> bytes:
    """Around a circle. The view reaches from -1 to 1 on both axes."""
    half, (height, width) = np.clip(_MARGIN * radius, 0.05, 1), view.shape[:2]
    box = np.round(_GRAIN * (np.array([x - half, y - half, x + half, y + half]) + 1) / 2) / _GRAIN
    left, top, right, bottom = np.round(box * (width, height, width, height)).tolist()
    rows = np.arange(int(top), int(max(bottom, top + 1))).clip(0, height - 1)
    columns = np.arange(int(left), int(max(right, left + 1))).clip(0, width - 1)
    crop = Image.fromarray(view[rows][:, columns])
    return crop.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC).tobytes()
