"""A finished run, read back."""

from dataclasses import dataclass
from typing import Self

from rollyard.platform.errors import RollyardError
from rollyard.platform.scores.results import RESULTS, Results
from rollyard.platform.scores.rig_report import PROTOCOL
from rollyard.platform.scores.rollout_row import RolloutRow, read_rows
from rollyard.platform.store.store import Store


@dataclass(frozen=True)
class Run:
    store: Store
    results: Results
    rows: list[RolloutRow]

    @classmethod
    def read(cls, store: Store) -> Self:
        if PROTOCOL in store.manifest.files and not store.manifest.finished:
            raise RollyardError(
                f"{store.root} has no results until every trial has been run and judged. Go on "
                "with `rollyard evaluate`, then `rollyard robot judge`."
            )
        store.require_finished()
        results = Results.model_validate_json(store.read(RESULTS))
        return cls(store, results, read_rows(store.root))

    @property
    def name(self) -> str:
        is_twin = self.results.rig and self.results.rig.twin
        return self.store.root.name + (" (twin)" if is_twin else "")
