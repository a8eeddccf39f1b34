"""What Wan and MiniMax-H3 have in common: a frozen VAE and text encoder, and a velocity."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, Self

import torch
from cachetools import LRUCache
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoTokenizer

from rollyard.models.pretrained import add_lora, load_pretrained, source_of
from rollyard.models.world.backbones.interface import Backbone
from rollyard.models.world.config import WorldConfig
from rollyard.platform.core.errors import RollyardError

_KNOWN_TEXTS = 4096
_LEAST_NOISE = 0.02  # below it, the error of a velocity is mostly rounding
_LORA_TARGETS = r"(blocks|transformer_blocks)\.\d+\..*(to_[qkv]|to_out\.0|net\.0\.proj|net\.2)"


class PretrainedBackbone(Backbone):
    """A chunk is the second latent of a five-frame clip, so it needs no older frame to decode."""

    transformer: Any

    def __init__(self, config: WorldConfig, transformer: Any, vae: Any, reader: Any) -> None:
        super().__init__()
        try:
            source = source_of(config.weights)
            self.tokenizer = AutoTokenizer.from_pretrained(source, subfolder="tokenizer")
            self._transformer_names = self._transformers_in(source)
            for name in self._transformer_names:
                self.add_module(name, load_pretrained(transformer, source, name))
            self.vae = load_pretrained(vae, source, "vae")
            self.reader = load_pretrained(reader, source, "text_encoder")
        except (OSError, ValueError) as error:
            raise RollyardError(
                f"Cannot load {config.weights} as {config.backbone}: {error} Give a model with the "
                "folders tokenizer, transformer, vae and text_encoder."
            ) from None

        for frozen in (self.vae, self.reader):
            frozen.requires_grad_(False)
        if config.tuning == "lora":
            for model in self.transformers:
                add_lora(model, config.lora_rank, _LORA_TARGETS)
        self._patch = self.transformer.config.patch_size[-1]
        self.stride = self._patch * self.vae.spatial_compression_ratio
        self._known: LRUCache[str, Tensor] = LRUCache(_KNOWN_TEXTS)

    @property
    def transformers(self) -> list[Any]:
        return [self.get_submodule(name) for name in self._transformer_names]

    def _transformers_in(self, source: str) -> tuple[str, ...]:
        """The names of their folders."""
        return ("transformer",)

    def train(self, mode: bool = True) -> Self:
        for model in self.transformers:
            model.train(mode)
        return self

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """A cast to bf16 leaves in fp32 what diffusers' own pipelines do: the VAE, the modules that
        the transformer names, and rotary frequencies."""
        names = {"vae", "inv_freq", *self.transformer._keep_in_fp32_modules}
        exact = {
            id(tensor)
            for name, tensor in chain(self.named_parameters(), self.named_buffers())
            if tensor.is_floating_point() and not names.isdisjoint(name.split("."))
        }

        def change(tensor: Tensor) -> Tensor:
            if id(tensor) in exact:
                return tensor.to(fn(tensor.new_empty(0)).device, torch.float32)
            return fn(tensor)

        return super()._apply(change, recurse)

    @torch.no_grad()
    def encode(self, frames: Tensor) -> Tensor:
        mean, spread = self._latent_scale()
        latents = (self._compress(_unit_video(frames))[:, :, 1] - mean) / spread
        return functional.pixel_unshuffle(latents, self._patch).movedim(1, -1).float()

    @torch.no_grad()
    def decode(self, latents: Tensor, before: Tensor) -> Tensor:
        mean, spread = self._latent_scale()
        own = functional.pixel_shuffle(latents.movedim(-1, 1), self._patch) * spread + mean
        lead = self._compress(_unit_video(before[:, None]))
        video = self._expand(torch.cat([lead, own[:, :, None].to(lead.dtype)], dim=2))
        return rearrange(video[:, :, -4:].float(), "n c f h w -> n f h w c")

    def error(self, estimate: Tensor, wanted: Tensor, noise: Tensor, last: Tensor) -> Tensor:
        squares = (estimate - wanted).square().flatten(1).mean(dim=1)
        return squares / noise.clamp(min=_LEAST_NOISE) ** 2

    @abstractmethod
    def _compress(self, video: Tensor) -> Tensor:
        """`[N, 3, F, H, W]` in 0 .. 1, to the VAE's own latents."""

    @abstractmethod
    def _expand(self, latents: Tensor) -> Tensor: ...

    @abstractmethod
    def _hidden(self, words: Tensor) -> Tensor:
        """What the transformer was trained to read of one text's tokens `[1, L]`."""

    @torch.no_grad()
    def _embedded(self, texts: Sequence[str]) -> list[Tensor]:
        found = []
        for text in texts:
            if text not in self._known:
                words = self.tokenizer(text, truncation=True, max_length=512, return_tensors="pt")
                self._known[text] = self._hidden(words.input_ids.to(self.reader.device))[0].cpu()
            found.append(self._known[text].to(self.reader.device, self._dtype))
        return found

    @property
    @abstractmethod
    def _dtype(self) -> torch.dtype:
        """Of the tokens."""

    def _latent_scale(self) -> Tensor:
        values = [self.vae.config.latents_mean, self.vae.config.latents_std]
        return torch.tensor(values, device=self.vae.device)[..., None, None]


def split_heads(attention: Any, *projections: Tensor) -> list[Tensor]:
    return [each.unflatten(-1, (attention.heads, -1)) for each in projections]


def merge_heads(attention: nn.Module, mixed: Tensor) -> Tensor:
    return attention.get_submodule("to_out.0")(mixed.flatten(-2))


def _unit_video(frames: Tensor) -> Tensor:
    return rearrange(frames, "n f h w c -> n c f h w") / 255
