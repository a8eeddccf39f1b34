"""A frozen OWL-ViT: what it finds in a view, and what it makes of a name."""

from collections.abc import Callable, Hashable, Sequence

import torch
import xxhash
from cachetools import LRUCache
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoConfig, AutoImageProcessor, AutoTokenizer, OwlViTForObjectDetection

from rollyard.models.pretrained import load_pretrained, source_of
from rollyard.models.sys1.config import Sys1Config
from rollyard.platform.core.errors import RollyardError

# It names Rollyard's scanned objects as well at half its own size, for a quarter of the work.
_SIZE = 384
_PROMPT = "a photo of a {}"


class Detector(nn.Module):
    """A finding's logit for a name is the product of their vectors."""

    def __init__(self, config: Sys1Config) -> None:
        super().__init__()
        source = source_of(config.detector)
        _require_owlvit(source)
        self.model = load_pretrained(OwlViTForObjectDetection, config.detector).requires_grad_(
            False
        )
        self._tokenizer = AutoTokenizer.from_pretrained(source)
        pixels = AutoImageProcessor.from_pretrained(source)
        self._mean, self._spread = pixels.image_mean, pixels.image_std
        self._known: LRUCache[Hashable, Tensor] = LRUCache(
            config.learning.feature_cache_gb * 1e9, lambda each: each.nbytes
        )

    @torch.no_grad()
    def findings(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Vectors `[N, P, E + 1]` and centres `[N, P, 2]` from -1 to 1, for uint8 images."""
        if images.is_cuda:  # it reads them again faster than it could look them up
            found = self._find(images)
        else:
            keys = [xxhash.xxh3_128_digest(each.numpy()) for each in images.contiguous()]
            found = self._once(keys, lambda rows: self._find(images[rows]))
        return found[..., 2:], found[..., :2]

    @torch.no_grad()
    def names(self, texts: Sequence[str]) -> Tensor:
        """`[T, E + 1]`"""
        return self._once(texts, lambda rows: self._name([texts[row] for row in rows]))

    def _once(self, keys: Sequence[Hashable], read: Callable[[list[int]], Tensor]) -> Tensor:
        """In training. A decision never depends on those before it, even in its rounding."""
        if not self.training:
            return read([*range(len(keys))])
        found = {key: self._known[key] for key in keys if key in self._known}
        if new := {key: row for row, key in enumerate(keys) if key not in found}:
            for key, each in zip(new, read([*new.values()]), strict=True):
                found[key] = each.clone()
                if each.nbytes <= self._known.maxsize:
                    self._known[key] = found[key]
        return torch.stack([found[key] for key in keys])

    def _find(self, images: Tensor) -> Tensor:
        model, head, pixels = self.model, self.model.class_head, images.float() / 255
        pixels = (pixels - pixels.new_tensor(self._mean)) / pixels.new_tensor(self._spread)
        pixels = functional.interpolate(pixels.permute(0, 3, 1, 2), _SIZE, mode="bicubic")
        grid = model.image_embedder(pixels.to(model.dtype), interpolate_pos_encoding=True)[0]

        patches = grid.flatten(1, 2)
        centres = model.box_predictor(patches, grid, interpolate_pos_encoding=True)[..., :2]
        vectors = functional.normalize(head.dense0(patches).float(), dim=-1)
        vectors = torch.cat([vectors, head.logit_shift(patches)], dim=-1)
        scale = functional.elu(head.logit_scale(patches)) + 1
        return torch.cat([2 * centres - 1, vectors * scale], dim=-1)

    def _name(self, texts: Sequence[str]) -> Tensor:
        prompts, owl = [*map(_PROMPT.format, texts)], self.model.owlvit
        words = self._tokenizer(prompts, padding=True, truncation=True, return_tensors="pt")
        vectors = owl.text_projection(owl.text_model(**words.to(owl.device)).pooler_output)
        return functional.pad(functional.normalize(vectors.float(), dim=-1), (0, 1), value=1)


def _require_owlvit(source: str) -> None:
    try:
        kind = AutoConfig.from_pretrained(source).model_type
    except (OSError, ValueError) as error:
        raise RollyardError(
            f"Cannot read the detector {source} ({type(error).__name__}). Check its name, or "
            "download it and give its folder."
        ) from None
    if kind != "owlvit":
        raise RollyardError(f"{source} is a {kind} model. Give an OWL-ViT as the detector.")
