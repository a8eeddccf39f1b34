"""A finished run, read back."""

from dataclasses import dataclass
from typing import Self

from rollyard.platform.scores.results import RESULTS, Results
from rollyard.platform.scores.rollout_row import RolloutRow, read_rows
from rollyard.platform.store.store import Store


@dataclass(frozen=True)
class Run:
    store: Store
    results: Results
    rows: list[RolloutRow]

    @classmethod
    def read(cls, store: Store) -> Self:
        store.require_finished()
        results = Results.model_validate_json(store.read(RESULTS))
        return cls(store, results, read_rows(store.root))

    @property
    def name(self) -> str:
        return self.store.root.name
