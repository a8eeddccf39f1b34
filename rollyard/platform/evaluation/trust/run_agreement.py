"""What is found when a reference run is set beside a run that estimates it."""

from pydantic import BaseModel

from rollyard.platform.evaluation.statistics.agreement import Agreement
from rollyard.platform.evaluation.trust.corrected import Corrected


class PerCase(BaseModel):
    """Over the cases that both runs hold."""

    cases: int
    same_outcome: float
    false_success: float | None
    """Of the reference's failures, the share that the estimate passes."""
    false_failure: float | None


class RunAgreement(Agreement):
    envs: list[str] = []
    """The reference's world, then the estimate's."""
    per_case: PerCase | None = None
    ceiling: dict[str, float] = {}
    """The Pearson and Spearman that two runs of the reference on other cases would reach."""
    corrected: list[Corrected] = []
    unmatched: list[str] = []
    """Policy-task pairs that only one run has a rate for, faults aside."""
    faults: int = 0
    """Cases left out of both runs, since the policy gave no usable reply in one."""
