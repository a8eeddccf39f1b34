"""What is found when a reference run is set beside a run that estimates it."""

from pydantic import BaseModel

from rollyard.platform.evaluation.statistics.agreement import Agreement
from rollyard.platform.evaluation.statistics.intervals import Share
from rollyard.platform.evaluation.trust.corrected import Corrected


class PerCase(BaseModel):
    """Over the cases that both runs hold."""

    cases: int
    failures: int | None = None
    """Those that fail in the reference."""
    same_outcome: float
    false_success: float | None
    """Of the reference's failures, the share that the estimate passes."""
    false_failure: float | None
    false_success_by_failure: dict[str, Share] = {}
    """By how the reference's rollout failed."""

    @property
    def counts(self) -> tuple[int, int] | None:
        """Of the reference's failures and successes. Mostly they also follow from the shares."""
        failures, passed, failed = self.failures, self.false_success, self.false_failure
        if failures is None and None in (passed, failed):
            failures = 0 if passed is None else self.cases
        if failures is None and passed is not None and failed is not None and passed != failed:
            failures = round(self.cases * (1 - self.same_outcome - failed) / (passed - failed))
        return None if failures is None else (failures, self.cases - failures)


class RunAgreement(Agreement):
    envs: list[str] = []
    """The reference's world, then the estimate's."""
    per_case: PerCase | None = None
    per_task: dict[str, PerCase] = {}
    """The same for each task, under the name that a world model's coverage has for it."""
    ceiling: dict[str, float] = {}
    """The Pearson and Spearman that two runs of the reference on other cases would reach."""
    corrected: list[Corrected] = []
    unmatched: list[str] = []
    """Policy-task pairs that only one run has a rate for, faults aside."""
    faults: int = 0
    """Cases left out of both runs, since the policy gave no usable reply in one."""
