"""What a checkpoint says of itself. Reading it loads no torch."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from rollyard.models.config import ModelConfigs, ModelKind
from rollyard.platform.config import Config
from rollyard.platform.errors import RollyardError
from rollyard.platform.records.shard_set import ShardsInfo
from rollyard.platform.store.store import Store

CARD, WEIGHTS, LOSSES = "card.json", "model.safetensors", "losses.json"
REFERENCE = "reference"  # names the checkpoints that ship in the package


class Scale(Config):
    """Training statistics that bring a quantity to zero mean and unit spread."""

    mean: tuple[float, ...]
    spread: tuple[float, ...]


class Card(Config):
    """All that is needed to build the network again, before its weights are loaded."""

    kind: ModelKind
    models: ModelConfigs
    data: ShardsInfo
    scales: dict[str, Scale] = {}
    words: tuple[str, ...] = ()
    """The compact Sys1's vocabulary."""
    steps: int = 0
    """Of training, with those of the checkpoints that it continued."""


@dataclass(frozen=True)
class Trained:
    card: Card
    weights: bytes  # safetensors, in the precision of the training
    losses: dict[str, list[float]]  # for each term and for `total`, one value a step


def checkpoint_folder(name: str | PathLike, kind: ModelKind) -> Path:
    if name != REFERENCE:
        return Path(name).expanduser().resolve()
    folder = Path(__file__).parent / REFERENCE / kind
    if not folder.is_dir():
        raise RollyardError(f"There is no reference {kind}. Make one with `rollyard train {kind}`.")
    return folder


def read_card(root: Path, *kinds: ModelKind) -> Card:
    store = Store(root, "checkpoint")
    store.require_finished()
    card = Card.model_validate_json(store.file(CARD).read_bytes())
    if kinds and card.kind not in kinds:
        raise RollyardError(
            f"{root} is a {card.kind} checkpoint. Give one from `rollyard train {kinds[0]}`."
        )
    return card
