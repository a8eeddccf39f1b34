"""A network's weights, to and from a checkpoint. A frozen backbone's are not among them."""

from collections.abc import Callable, Mapping

import safetensors.torch
from torch import Tensor, nn

from rollyard.models.card import WEIGHTS, Card, read_card
from rollyard.models.config import ModelKind
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.store import Store

_OPTIONAL = (".grounding.", ".mentions.")  # a training may add these, or go on without them
_ADDED = (".path.tilt", ".lora_", ".bodies.", *_OPTIONAL, "progress_head.")
_CARRIED = "judge."  # the weights of a world model's own judge, which may be loaded alone


def weights_file(trained: Mapping[str, Tensor]) -> bytes:
    return safetensors.torch.save(
        {k: v.detach().cpu().contiguous().clone() for k, v in trained.items()}
    )


def load_weights[N: nn.Module](network: N, root: Location, mapped: bool = False) -> N:
    """LoRA weights, or any other that a training may add, stay as they begin if it lacks them.

    The others take the file's precision, so the caller casts the network. If `mapped`, they take
    no memory until they are read, and would change with the file.
    """
    with Store(root).on_disk(WEIGHTS) as file:
        found = safetensors.torch.load_file(file)
    trained = {name for name, each in network.named_parameters() if each.requires_grad}
    carried = {k.removeprefix(_CARRIED): v for k, v in found.items() if k.startswith(_CARRIED)}
    found = carried if carried.keys() & trained else found
    found = found if mapped else {name: each.clone() for name, each in found.items()}
    found = {k: v for k, v in found.items() if k in trained or not any(x in k for x in _OPTIONAL)}
    added = {name for name in trained - found.keys() if any(x in name for x in _ADDED)}
    if odd := (trained ^ found.keys()) - added:
        raise RollyardError(
            f"The weights in {root} do not fit its card, at {min(odd)}. Train again."
        )
    network.load_state_dict(found, strict=False, assign=True)
    return network


def load_network[N: nn.Module](
    root: Location, build: Callable[[Card], N], kind: ModelKind
) -> tuple[Card, N]:
    card = read_card(root, kind)
    return card, load_weights(build(card), root).eval()
