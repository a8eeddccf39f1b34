"""Runs a pretrained VLM: once over a batch of prompts, then once over rows that continue them."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
import transformers
from cachetools import LRUCache
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from rollyard.models.pretrained import load_pretrained
from rollyard.models.sys1.backbones.vlm_format import format_of
from rollyard.models.sys1.config import Sys1Config
from rollyard.models.sys1.prompt import Prompt
from rollyard.models.training.cuda_graphs import Recorded
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.storage.digest import digest_bytes

_PREFIXES = 32  # kept for rollouts that run side by side
_LENGTH_STEP, _SHORT = 64, 512  # tokens


@dataclass(frozen=True)
class Script:
    """A prompt's tokens: `stable` of them for its text and references, then its views."""

    ids: list[int]
    stable: int
    images: Sequence[np.ndarray]
    references: int


@dataclass(frozen=True)
class Prefix:
    """Prompts that have been read. They are padded on the left, where a recurrent layer's state is
    still empty."""

    hidden: list[Tensor]  # [N, H] of each
    state: Any  # transformers' cache, which the next pass changes
    positions: Tensor  # [B], of the next tokens
    present: Tensor | None = None  # [B, longest], if their lengths differ


class VlmReader(nn.Module):
    def __init__(self, config: Sys1Config, views: Sequence[str]) -> None:
        super().__init__()
        self.form, self._views = format_of(config.backbone, config.backbone_image_size), views
        self.model: Any = load_model(config.backbone).requires_grad_(False).eval()
        self._prefixes: LRUCache[tuple, Prefix] = LRUCache(_PREFIXES)
        self._sights: LRUCache[str, Tensor] = LRUCache(
            config.learning.feature_cache_gb * 1e9 / 2, lambda each: each.nbytes
        )

    @property
    def language(self) -> Any:
        return self.model.model.language_model if self.form.is_qwen else self.model.model.text_model

    def script(self, prompt: Prompt) -> Script:
        form = self.form
        ids = [*form.opening, *(token for text in prompt.texts for token in form.line(*text))]
        ids += form.image("reference") * len(prompt.references)
        stable, images = len(ids), list(prompt.references)
        for name, view in zip(self._views, prompt.views, strict=True):
            if view is not None:
                ids += form.image(name if prompt.tcp else "picture")
                images.append(view)
        return Script(ids, stable, images, len(prompt.references))

    def read(self, scripts: Sequence[Script], continued: bool = True) -> Prefix:
        """In one pass. When deciding on one prompt, an unchanged stable part is not read again."""
        sights = iter(self._see([image for each in scripts for image in each.images]))
        seen = [[next(sights) for _ in each.images] for each in scripts]
        ids = [torch.tensor(each.ids) for each in scripts]
        places = [self._positions(*each) for each in zip(ids, map(len, seen), strict=True)]
        script, stable = scripts[0], scripts[0].stable
        if self.training or torch.is_grad_enabled() or len(ids) > 1 or stable == len(ids[0]):
            return self._begin(ids, [x for each in seen for x in each], places, continued)

        references = script.references
        key = (*script.ids[:stable], *map(image_key, script.images[:references]))
        if key not in self._prefixes:
            start = [ids[0][:stable]], seen[0][:references], [places[0][..., :stable]]
            self._prefixes[key] = self._begin(*start, continued=True)
        known = copy.deepcopy(self._prefixes[key])
        embedded = self._embedded(ids[0][None, stable:], seen[0][references:])
        hidden = self._run(embedded, places[0][..., stable:].to(embedded.device), known.state)[0]
        return Prefix([torch.cat([*known.hidden, hidden])], known.state, places[0].max()[None] + 1)

    def hidden(self, script: Script) -> Tensor:
        """Of a prompt that nothing continues. On a GPU, a short one costs little but the launch of
        its kernels, so it is read whole by a CUDA graph. Tokens at its end change none before.
        """
        deciding = not (self.training or torch.is_grad_enabled())
        if not (deciding and self.model.device.type == "cuda" and len(script.ids) <= _SHORT):
            return self.read([script], continued=False).hidden[0]

        ids, sights = torch.tensor(script.ids), self._see(script.images)
        ids = functional.pad(ids, (0, -len(ids) % _LENGTH_STEP))
        tokens = self._embedded(ids[None], sights)
        given = {"tokens": tokens, "at": self._positions(ids, len(sights))}
        return self._recorded(given)[0, : len(script.ids)]

    @cached_property
    def _recorded(self) -> Recorded[dict[str, Tensor], Tensor]:
        return Recorded(lambda given: self._run(given["tokens"], given["at"], None))

    def continue_rows(
        self, prefix: Prefix, rows: Sequence[Sequence[int]], prompts: Sequence[int] = ()
    ) -> Tensor:
        """`[R, L, H]`. Each row continues the prompt with its index in `prompts`, or the first.

        A mask cannot keep rows apart in recurrent layers, so each has its own copy of the state.
        """
        device, state = prefix.hidden[0].device, prefix.state
        owners = torch.tensor(prompts or [0] * len(rows))
        state.reorder_cache(owners.to(device))
        # Nothing follows the rows, and an update in place would spoil their gradients.
        state.update_recurrent_state = lambda states, *_, **__: states

        ids = pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
        positions = prefix.positions[owners, None] + torch.arange(ids.shape[1])
        present = prefix.present
        if present is not None:
            present = functional.pad(present[owners.to(device)], (0, ids.shape[1]), value=True)
        return self._run(self.embed(ids), positions.to(device), state, present)

    def embed(self, ids: Tensor) -> Tensor:
        table = self.language.embed_tokens
        return table(ids.to(table.weight.device))

    def log_likelihoods(self, hidden: Tensor) -> Tensor:
        return self.model.lm_head(hidden).float().log_softmax(dim=-1)

    def train(self, mode: bool = True) -> Self:
        """The pretrained model never drops out."""
        self.training = mode
        self._prefixes.clear()
        return self

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """A cast to bf16 must not round the rotary frequencies."""
        exact: list[Any] = [(m, m.inv_freq) for m in self.modules() if hasattr(m, "inv_freq")]
        super()._apply(fn, recurse)
        for module, frequencies in exact:
            module.inv_freq = frequencies.to(module.inv_freq.device)
        return self

    def _begin(
        self, ids: list[Tensor], sights: Sequence[Tensor], places: list[Tensor], continued: bool
    ) -> Prefix:
        def padded(rows: list[Tensor]) -> Tensor:
            return pad_sequence(rows, batch_first=True, padding_side="left")

        embedded, present = self._embedded(padded(ids), sights), None
        if len({*map(len, ids)}) > 1:
            present = padded([torch.ones_like(x, dtype=torch.bool) for x in ids]).to(
                embedded.device
            )
        longest = embedded.shape[1]
        positions = torch.cat([functional.pad(x, (longest - x.shape[-1], 0)) for x in places], -2)

        state = transformers.DynamicCache(config=self.language.config) if continued else None
        hidden = self._run(embedded, positions.to(embedded.device), state, present)
        own = [row[-len(each) :] for row, each in zip(hidden.unbind(), ids, strict=True)]
        return Prefix(own, state, torch.stack([each.max() + 1 for each in places]), present)

    def _embedded(self, ids: Tensor, sights: Sequence[Tensor]) -> Tensor:
        embedded = self.embed(ids)
        if sights:
            slots = (ids == self.form.config.image_token_id).to(embedded.device)
            embedded = embedded.masked_scatter(slots[..., None], torch.cat([*sights]).to(embedded))
        return embedded

    def _run(
        self, embedded: Tensor, positions: Tensor, state: Any, present: Tensor | None = None
    ) -> Tensor:
        # By position, since the name of the cache differs between versions of transformers.
        cached = state is not None
        outputs = self.language(None, present, positions, state, embedded, use_cache=cached)
        return outputs.last_hidden_state

    def _positions(self, ids: Tensor, images: int) -> Tensor:
        if not self.form.is_qwen:
            return torch.arange(len(ids))[None]
        patches = self.form.side * self.form.config.vision_config.spatial_merge_size
        is_image = (ids == self.form.config.image_token_id).int()
        grids = torch.tensor([1, patches, patches]).expand(images, 3)
        return self.model.model.get_rope_index(ids[None], is_image[None], grids)[0]

    @torch.no_grad()
    def _see(self, images: Sequence[np.ndarray]) -> list[Tensor]:
        """The vision tower is frozen in every stage, so training needs each image's tokens once."""
        keys, device = [*map(image_key, images)], self.model.device
        found = {key: self._sights[key].to(device) for key in keys if key in self._sights}
        if new := {key: each for key, each in zip(keys, images, strict=True) if key not in found}:
            pixels = self.form.pixels([*new.values()], device)
            made = self.model.model.get_image_features(**pixels, return_dict=True).pooler_output
            for key, seen in zip(new, torch.cat([*made]).split(self.form.side**2), strict=True):
                found[key] = seen
                if self.training and seen.nbytes <= self._sights.maxsize:
                    self._sights[key] = seen.to("cpu", copy=True)
        return [found[key] for key in keys]


def load_model(name: str) -> Any:
    transformers.logging.disable_progress_bar()
    try:
        return load_pretrained(transformers.AutoModelForImageTextToText, name)
    except OSError as error:
        raise RollyardError(f"Cannot load the weights of '{name}'. Fetch them: {error}") from None


def image_key(image: np.ndarray) -> str:
    return f"{image.shape} {digest_bytes(image.tobytes())}"
