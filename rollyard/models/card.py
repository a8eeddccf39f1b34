"""What a checkpoint says of itself. Reading it loads no torch."""

from os import PathLike
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from rollyard.models.config import ModelConfigs, ModelKind
from rollyard.platform.core.case import Case
from rollyard.platform.core.config import Config
from rollyard.platform.core.embodiment import UNNAMED, Embodiment
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.scene import VIEWS
from rollyard.platform.records.resampling import Resampling
from rollyard.platform.records.shard import ShardsInfo
from rollyard.platform.storage.location import Location, locate
from rollyard.platform.storage.store import Store

CARD, WEIGHTS = "card.json", "model.safetensors"
LOSSES, VALIDATION = "losses.json", "validation.json"
REFERENCE = "reference"
Shipped = Literal["reference", "reference-open"]  # the checkpoints in the package

_DETECTOR_SIZE = 384  # pixels, of which a small object then has enough to be named


class Scale(Config):
    """Training statistics that bring a quantity to zero mean and unit spread."""

    mean: tuple[float, ...]
    spread: tuple[float, ...]


class Port(Config):
    """How Sys1 reads and predicts the channels of one robot."""

    state: Scale
    action: Scale
    anchors: tuple[int | None, ...]
    """For each number of an action, the number of the state that it is a change from."""
    horizon: int
    worded: bool = False
    """False if its episodes had no instruction. It is then given none."""


class Cameras(Config):
    views: tuple[str, ...]
    image_size: int

    @classmethod
    def of(cls, robot: Embodiment) -> "Cameras":
        return cls(views=robot.views, image_size=robot.side)

    def __str__(self) -> str:
        names = "" if self.views == VIEWS[: len(self.views)] else f" ({', '.join(self.views)})"
        return f"{len(self.views)} views of {self.image_size} px{names}"


class Card(Config):
    """All that is needed to build the network again, before its weights are loaded."""

    kind: ModelKind
    models: ModelConfigs
    data: ShardsInfo
    """Of the first shard set of its latest training."""
    other_cameras: tuple[Cameras, ...] = ()
    """Those that a world model or a judge has also been trained on."""
    embodiments: tuple[Embodiment, ...] = ()
    """Of all its trainings, but for the arms under Sys0."""
    judged: tuple[str, ...] = ()
    """The keys of those whose rollouts its judge has learned to score."""
    reads_progress: bool = False
    """Whether its judge has also learned how far a task has come."""
    tilts: bool = False
    """Whether a Sys1 reads and plans the hand's tilt. Otherwise its plans point down."""
    scales: dict[str, Scale] = {}
    ports: dict[str, Port] = {}
    """Of a Sys1, by the key of each robot whose own channels it has learned."""
    words: tuple[str, ...] = ()
    """The compact Sys1's vocabulary."""
    steps: int = 0
    """Of training, with those of the checkpoints that it continued."""

    @property
    def cameras(self) -> tuple[Cameras, ...]:
        return cameras_of(self.data), *self.other_cameras

    @property
    def view_size(self) -> int:
        """Of the views that it is best given."""
        has_detector = self.kind == "sys1" and self.models.sys1.detector
        return max(self.data.image_size, _DETECTOR_SIZE if has_detector else 0)

    def robot(self, key: str) -> Embodiment:
        return next(each for each in self.embodiments if each.key == key)

    def port_for(self, robot: Embodiment) -> str | None:
        """A recording that names no robot serves any with the same numbers."""
        keys = (robot.key, robot.model_copy(update={"name": UNNAMED}).key)
        return next((key for key in keys if key in self.ports), None)

    def resampling(self, case: Case) -> Resampling:
        """To the model's rate, and to what it knows of the case's cameras."""
        robot = case.embodiment
        sizes = [x.image_size for x in self.cameras if {*x.views} == {*robot.views}]
        size = robot.side if robot.side in sizes or not sizes else sizes[0]
        return Resampling(size, self.data.rate)

    def knows(self, body: str) -> bool:
        """Whether a world model has learned this robot. Rollyard's own arms have no key."""
        return scale_name(body, "controls") in self.scales


def scale_name(body: str, name: str) -> str:
    return f"{body}.{name}" if body else name


def cameras_of(data: ShardsInfo) -> Cameras:
    return Cameras(views=data.views, image_size=data.image_size)


def checkpoint_folder(name: str | PathLike | Location, kind: ModelKind) -> Location:
    if name not in get_args(Shipped):
        return locate(name)
    folder = Path(__file__).parent / REFERENCE / str(name).replace(REFERENCE, kind)
    if not folder.is_dir():
        raise RollyardError(f"There is no {name} {kind}. Make one with `rollyard train {kind}`.")
    return folder


def read_card(root: Location, *kinds: ModelKind) -> Card:
    store = Store(root, "checkpoint")
    store.require_finished()
    card = Card.model_validate_json(store.read(CARD))
    if kinds and card.kind not in kinds:
        raise RollyardError(
            f"{root} is a {card.kind} checkpoint. Give one from `rollyard train {kinds[0]}`."
        )
    return card


def fit_scale(values: np.ndarray, floor: float | np.ndarray, centred: bool = True) -> Scale:
    """`floor` keeps a quantity that hardly varies from being blown up into noise."""
    values = values.reshape(-1, values.shape[-1])
    mean = values.mean(axis=0) * centred
    spread = np.maximum(np.sqrt(((values - mean) ** 2).mean(axis=0)), floor)
    return Scale(mean=mean.tolist(), spread=spread.tolist())


def normalise(values: np.ndarray, scale: Scale) -> np.ndarray:
    return ((values - scale.mean) / scale.spread).astype(np.float32)


def denormalise(values: np.ndarray, scale: Scale) -> np.ndarray:
    return values * scale.spread + scale.mean
