"""Finds what a world-model run's trust card rests on, before the run begins."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from rollyard.actors.environments.learned import Learned
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.evaluation.results import PolicyInfo, Run
from rollyard.platform.evaluation.rollout_row import RolloutRow, aligned
from rollyard.platform.evaluation.trust.calibration import CALIBRATION, Calibration
from rollyard.platform.evaluation.trust.card import TrustCard, trust_card
from rollyard.platform.evaluation.trust.corrected import corrected_rates, grouped
from rollyard.platform.records.coverage import Coverage
from rollyard.platform.records.exposure import Exposure
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.manifest import FILE
from rollyard.platform.storage.store import Store

BESIDE_THE_MODEL = "calibration"  # the folder within a checkpoint where one is looked for


@dataclass(frozen=True)
class Evidence:
    calibration: Calibration | None
    paired: Run | None
    exposures: dict[str, Exposure]  # of the model and of any separate judge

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
        return cls(calibration, run, world.exposures())

    @property
    def coverage(self) -> dict[str, Coverage]:
        """What each was trained or calibrated on, where all of that is known."""
        found = self.calibration
        checked = [found.coverage, Coverage(cameras=tuple(found.setups))] if found else []
        known = ((who, each) for who, each in self.exposures.items() if each.complete)
        return {who: Coverage.union([each.coverage, *checked]) for who, each in known}

    def card(self, rows: Sequence[RolloutRow], policies: Sequence[PolicyInfo]) -> TrustCard:
        card = self._corrected_card(rows, policies)
        card.notices += [
            f"{who} keeps no full account of its training, since an earlier Rollyard made it, its "
            "shards or its --init. Its coverage is unknown: these tasks, objects or cameras may "
            "be new to it, and it may have learned these scenes. Build and train it again."
            for who, each in self.exposures.items()
            if not each.complete
        ]
        return card

    def _corrected_card(
        self, rows: Sequence[RolloutRow], policies: Sequence[PolicyInfo]
    ) -> TrustCard:
        if not self.paired:
            return trust_card(self.calibration, rows, [])

        true = grouped(self.paired.rows, self.paired.results.identities)
        cheap = grouped(
            aligned(rows, self.paired.rows), self.paired.results.identities_of(policies)
        )
        card = trust_card(self.calibration, rows, corrected_rates(true, cheap))
        if not card.corrected:
            card.notices.append(
                f"{self.paired.name} corrects nothing. It must hold some of this run's scored "
                "cases, but not all, for one of its policies."
            )
        return card


def read_calibration(store: Store) -> Calibration:
    store.require_finished()
    return Calibration.model_validate_json(store.read(CALIBRATION))
