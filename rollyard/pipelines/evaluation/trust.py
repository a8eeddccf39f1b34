"""Finds what a world-model run's trust card rests on, before the run begins."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from rollyard.actors.environments.learned import Learned
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.evaluation.results import PolicyInfo, Run
from rollyard.platform.evaluation.rollout_row import RolloutRow
from rollyard.platform.evaluation.trust.calibration import CALIBRATION, Calibration
from rollyard.platform.evaluation.trust.card import TrustCard, trust_card
from rollyard.platform.evaluation.trust.corrected import corrected_rates, grouped
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.manifest import FILE
from rollyard.platform.storage.store import Store

BESIDE_THE_MODEL = "calibration"  # the folder within a checkpoint where one is looked for


@dataclass(frozen=True)
class Evidence:
    calibration: Calibration | None
    paired: Run | None

    @classmethod
    def find(cls, world: Learned, given: Location | None, paired: Location | None) -> Self:
        folder, calibration = given or world.checkpoint / BESIDE_THE_MODEL, None
        # One that is still being made is no reason to refuse a run.
        if given or ((folder / FILE).exists() and Store(folder).manifest.finished):
            calibration = read_calibration(Store(folder, "calibration"))
        if calibration and calibration.model != world.digests:
            if given:
                raise RollyardError(
                    f"{given} is of another world model or judge. Calibrate these ones."
                )
            calibration = None

        run = Run.read(Store(paired, "run")) if paired else None
        if run and run.results.trust:
            raise RollyardError(
                f"{paired} is of a world model. Pair with the reference world's run."
            )
        return cls(calibration, run)

    def card(self, rows: Sequence[RolloutRow], policies: Sequence[PolicyInfo]) -> TrustCard:
        if not self.paired:
            return trust_card(self.calibration, rows, [])

        true = grouped(self.paired.rows, self.paired.results.identities)
        cheap = grouped(rows, {each.name: each.identity for each in policies})
        card = trust_card(self.calibration, rows, corrected_rates(true, cheap))
        if not card.corrected:
            card.notices.append(
                f"{self.paired.name} corrects nothing. It must hold some of this run's cases, but "
                "not all, for one of its policies."
            )
        return card


def read_calibration(store: Store) -> Calibration:
    store.require_finished()
    return Calibration.model_validate_json(store.read(CALIBRATION))
