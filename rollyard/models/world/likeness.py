"""How alike pictures are to the true ones."""

from importlib.resources import files

import torch
from einops import rearrange
from torch import Tensor
from torchmetrics.functional.image import structural_similarity_index_measure
from torchmetrics.functional.image.lpips import _LPIPS

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.evaluation.trust.replay_row import Likeness

_CHANGE = 0.05  # of a colour's range, for a pixel to count as moving


class Comparer:
    def __init__(self, lpips: bool, device: str) -> None:
        self._device, self._lpips = device, _lpips().to(device) if lpips else None

    @torch.inference_mode()
    def compare(self, found: Tensor, true: Tensor, before: Tensor) -> list[Likeness]:
        """uint8 `[N, V, H, W, 3]` each. What differs between `before` and `true` is moving."""
        count = len(true)
        found, true, before = (
            rearrange(each.to(self._device) / 255, "n v h w c -> (n v) c h w")
            for each in (found, true, before)
        )
        squares = (found - true).square().mean(dim=1).reshape(count, -1)
        moving = ((true - before).abs().amax(dim=1) > _CHANGE).reshape(count, -1)
        ssim = structural_similarity_index_measure(found, true, data_range=1.0, reduction="none")
        assert isinstance(ssim, Tensor)

        lpips = [None] * count
        if self._lpips:
            lpips = self._lpips(found, true, normalize=True).view(count, -1).mean(dim=1).tolist()
        columns = zip(squares, moving, ssim.view(count, -1), lpips, strict=True)
        return [
            Likeness(
                squared_error=errors.mean().item(),
                moving_squared_error=errors[mask].mean().item() if mask.any() else None,
                ssim=views.mean().item(),
                lpips=distance,
            )
            for errors, mask, views, distance in columns
        ]


def _lpips() -> _LPIPS:
    try:
        network = _LPIPS(pretrained=False)
    except OSError as error:
        raise RollyardError(
            f"LPIPS needs torchvision's AlexNet weights: {error}. Put them in TORCH_HOME, or "
            "leave --lpips out."
        ) from None
    # torchmetrics ships its own heads in a format so old that torch's safe loader refuses it.
    with (
        files("torchmetrics").joinpath("functional/image/lpips_models/alex.pth").open("rb") as heads
    ):
        network.load_state_dict(torch.load(heads, "cpu", weights_only=False), strict=False)
    return network
