"""Networks from checkpoints."""

from collections.abc import Callable
from pathlib import Path

from safetensors.torch import load_file
from torch import nn

from rollyard.models.card import WEIGHTS, Card, read_card
from rollyard.models.config import ModelKind
from rollyard.platform.store.store import Store


def load_network[N: nn.Module](
    root: Path, build: Callable[[Card], N], kind: ModelKind, device: str = "cpu"
) -> tuple[Card, N]:
    card = read_card(root, kind)
    network = build(card)
    network.load_state_dict(load_file(Store(root).file(WEIGHTS)))
    return card, network.to(device).eval()
