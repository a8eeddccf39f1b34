"""How unlike two pictures look to the first layers of a pretrained ResNet."""

from collections.abc import Iterator
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from rollyard.models.pretrained import load_pretrained
from rollyard.platform.core.errors import RollyardError

_STAGES = 2  # these see edges and corners. Later ones see more than a small view holds.
_GAIN, _SHIFT = 2.2, 0.2  # from -1 .. 1 to ImageNet's normalised levels


def perceptual_error(name: str, drawn: Tensor, wanted: Tensor, dtype: torch.dtype) -> Tensor:
    """Of each example `[B]`, from its pictures `[B, ..., 3, H, W]` in -1 .. 1."""
    layers = _layers(name, drawn.device, dtype)

    def features(pictures: Tensor) -> Iterator[Tensor]:
        levels = _GAIN * pictures.flatten(0, -4) + _SHIFT
        found = layers[0](levels.to(dtype, memory_format=torch.channels_last))
        for stage in layers[1:]:
            found = stage(found)
            yield functional.normalize(found, dim=1, eps=1e-3)

    pairs = zip(features(drawn), features(wanted), strict=True)
    errors = [(ours - true).square().sum(dim=1).float().mean(dim=(1, 2)) for ours, true in pairs]
    return torch.stack(errors).sum(dim=0).view(len(drawn), -1).mean(dim=1)


@cache
def _layers(name: str, device: torch.device, dtype: torch.dtype) -> list[nn.Module]:
    """Apart from the learner, so that no checkpoint holds them or needs them."""
    from transformers import AutoModelForImageClassification

    remedy = "Give a ResNet's name or folder as models.world.learning.perceptual_network."
    try:
        model = load_pretrained(AutoModelForImageClassification, name)
    except (OSError, ValueError) as error:
        raise RollyardError(f"{name} cannot be loaded: {error}\n{remedy}") from error
    if model.config.model_type != "resnet":
        raise RollyardError(f"{name} is a {model.config.model_type}. {remedy}")
    resnet = model.base_model.requires_grad_(False).to(device, dtype)
    return [resnet.embedder, *resnet.encoder.stages[:_STAGES]]
