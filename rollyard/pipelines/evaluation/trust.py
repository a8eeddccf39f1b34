"""Finds what a world-model run's trust card rests on, before the run begins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from rollyard.actors.environments.learned import WORLD, Learned
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.evaluation.results import PolicyInfo, Run
from rollyard.platform.evaluation.rollout_row import RolloutRow, aligned
from rollyard.platform.evaluation.trust.calibration import CALIBRATION, Calibration
from rollyard.platform.evaluation.trust.card import UNJUDGED, TrustCard, trust_card
from rollyard.platform.evaluation.trust.corrected import corrected_rates, grouped
from rollyard.platform.evaluation.trust.verdict import doubt_about, run_verdict
from rollyard.platform.records.action_range import Span
from rollyard.platform.records.coverage import Coverage
from rollyard.platform.records.exposure import EXPOSURE, Exposure
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.manifest import FILE
from rollyard.platform.storage.store import Store

BESIDE_THE_MODEL = "calibration"  # the folder within a checkpoint where one is looked for


@dataclass(frozen=True)
class Evidence:
    calibration: Calibration | None
    paired: Run | None
    exposures: dict[str, Exposure]  # of the model and of any separate judge
    replayed: Exposure  # by the calibration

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
        replayed = Exposure()
        if calibration and EXPOSURE in Store(folder).manifest.files:
            replayed = Exposure.from_parquet(Store(folder).read(EXPOSURE))
        return cls(calibration, run, world.exposures(), replayed)

    @cached_property
    def known(self) -> dict[str, Exposure]:
        """What each was trained or calibrated on, where all of that is known."""
        replayed = self.replayed
        if found := self.calibration:
            names = Coverage.union([found.coverage, Coverage(cameras=tuple(found.setups))])
            replayed = replace(replayed, coverage=names)
        complete = ((who, each) for who, each in self.exposures.items() if each.complete)
        return {who: Exposure.union([each, replayed]) for who, each in complete}

    @property
    def actions(self) -> tuple[Span, ...]:
        return self.known[WORLD].actions if WORLD in self.known else ()

    @property
    def seconds(self) -> float:
        """Its horizon, or 0 if that is unknown."""
        if self.calibration:
            return self.calibration.seconds
        return self.known[WORLD].seconds if WORLD in self.known else 0

    def card(self, rows: Sequence[RolloutRow], policies: Sequence[PolicyInfo]) -> TrustCard:
        corrected = []
        if self.paired:
            true = grouped(self.paired.rows, self.paired.results.identities)
            names = self.paired.results.identities_of(policies)
            corrected = corrected_rates(true, grouped(aligned(rows, self.paired.rows), names))
        card = trust_card(self.calibration, rows, corrected)
        card.notices += self._gaps(card)
        robots = {row.case.embodiment.key for row in rows}
        card.actions = tuple(each for each in self.actions if each.robot in robots)
        card.seconds = self.seconds or None
        card.verdict = run_verdict(self.calibration, rows, self._unchecked(rows))
        return card

    def warnings(self, card: TrustCard, rows: Sequence[RolloutRow]) -> list[str]:
        """Those of its notices that call for an act."""
        doubts = card.verdict[:1] if doubt_about(self.calibration, rows) else []
        return [*doubts, *(each for each in card.notices if each == UNJUDGED), *self._gaps(card)]

    def _gaps(self, card: TrustCard) -> list[str]:
        notices = []
        if self.paired and not card.corrected:
            notices.append(
                f"{self.paired.name} corrects nothing. It must hold some of this run's scored "
                "cases, but not all, for one of its policies."
            )
        return notices + [
            f"{who} keeps no full account of its training, since an earlier Rollyard made it, its "
            "shards or its --init. Its coverage is unknown: these tasks, objects or cameras may "
            "be new to it, and it may have learned these scenes. Build and train it again."
            for who in self.exposures
            if who not in self.known
        ]

    def _unchecked(self, rows: Sequence[RolloutRow]) -> list[str]:
        if len(self.known) < len(self.exposures):
            return ["tasks, objects, cameras", "actions"]
        cases = {row.case.id: row.case for row in rows if row.scored}.values()
        is_told = all(each.can_compare(case) for each in self.known.values() for case in cases)
        return [] if is_told else ["first frames"]


def read_calibration(store: Store) -> Calibration:
    store.require_finished()
    return Calibration.model_validate_json(store.read(CALIBRATION))
