"""What a training is given, and what it gives back. Reading it loads no torch."""

from dataclasses import dataclass

from pydantic import BaseModel

from rollyard.models.card import Card
from rollyard.models.config import TrainerConfig
from rollyard.models.training.history import History
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.part import Commit


@dataclass(frozen=True)
class TrainJob:
    card: Card
    shards: tuple[Location, ...]
    config: TrainerConfig
    init: Location | None
    out: Location
    resume: Commit | None = None  # a checkpoint among the parts of `out`


@dataclass(frozen=True)
class Trained:
    history: History
    weights: bytes  # safetensors, in the precision of the training


class Footprint(BaseModel):
    """An estimate of the memory that each worker takes on its GPU."""

    workers: int
    examples_in_a_pass: int
    trained_parameters: int
    frozen_parameters: int
    weights_gb: float
    optimiser_gb: float
    gradients_gb: float
    activations_gb: float
    runtime_gb: float
    total_gb: float
