"""How far a training has come. Reading it loads no torch."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from rollyard.models.card import Card
from rollyard.platform.storage.part import Contents, Part

TOTAL = "total"
_TABLE = "history"


class History(BaseModel):
    """A step's examples and random numbers follow from the seed and its number, so beside the
    weights and the optimiser, this is all that a training needs to go on."""

    card: Card
    losses: dict[str, list[float]] = {}
    """For each term and for `total`, one value a step."""
    validation: dict[int, dict[str, float]] = {}
    """By step, the same on the dev split."""
    time_used: float = 0.0
    """The share of the time limit."""

    @property
    def steps(self) -> int:
        return len(self.losses.get(TOTAL, ()))

    def with_state(self, state: Mapping[str, np.ndarray]) -> Contents:
        return Contents(state, {_TABLE: pa.table({"json": [self.model_dump_json()]})}, [])

    @classmethod
    def read(cls, part: Part) -> Self:
        table = part.table(_TABLE)
        assert table is not None
        return cls.model_validate_json(table["json"][0].as_py())
