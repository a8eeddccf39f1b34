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


class Cluster(BaseModel):
    each_gb: float
    fits_40_gb: bool
    fits_80_gb: bool

    def __str__(self) -> str:
        fits = "40 GB" if self.fits_40_gb else "80 GB but not of 40" if self.fits_80_gb else ""
        verdict = f"fits those of {fits}" if fits else "fits neither those of 40 GB nor of 80"
        return f"On 16 A100s each would need {self.each_gb:g} GB, which {verdict}."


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
    on_16_a100s: Cluster
