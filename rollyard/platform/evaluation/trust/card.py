"""The trust card that goes with every result from a world model."""

from collections.abc import Sequence

from pydantic import BaseModel

from rollyard.platform.core.episode import Outcome
from rollyard.platform.evaluation.rollout_row import RolloutRow
from rollyard.platform.evaluation.trust.calibration import Calibration
from rollyard.platform.evaluation.trust.corrected import Corrected
from rollyard.platform.evaluation.trust.reach import outlasts
from rollyard.platform.evaluation.trust.verdict import with_limits
from rollyard.platform.records.action_range import Span
from rollyard.platform.records.coverage import setup_of

UNJUDGED = (
    "The judge has not learned this task, so the rollouts are unjudged and have no rates. "
    "Train on successes and failures, marked by `outcome` or `success` in a --mapping."
)


class TrustCard(BaseModel):
    notices: list[str]
    """Every reason to doubt the run's rates."""
    calibration: Calibration | None
    corrected: list[Corrected]
    seconds: float | None = None
    """Its horizon: what its calibration checked, or else its longest training episode."""
    actions: tuple[Span, ...] = ()
    """The range of the commands that it was trained or calibrated on."""
    verdict: list[str] = []


def trust_card(
    calibration: Calibration | None, rows: Sequence[RolloutRow], corrected: list[Corrected]
) -> TrustCard:
    unjudged = [UNJUDGED] * any(row.outcome == Outcome.UNJUDGED for row in rows)
    if not calibration:
        notice = (
            "This world model has no calibration, so its rates are no evidence of real skill. "
            "Make one with `rollyard calibrate`."
        )
        return TrustCard(notices=[*unjudged, notice], calibration=None, corrected=corrected)

    notices, horizon = unjudged + doubts_about(calibration), calibration.seconds
    if others := sorted({setup_of(row.case) for row in rows} - {*calibration.setups}):
        notices.append(f"The calibration does not hold for {'; '.join(others)}.")
    if longer := sum(outlasts(row, horizon) for row in rows):
        notices.append(
            f"{longer} of {len(rows)} rollouts ran beyond the {horizon:g} s that were checked."
        )
    return TrustCard(notices=notices, calibration=calibration, corrected=corrected)


def doubts_about(calibration: Calibration) -> list[str]:
    notices = []
    if calibration.reference == "simulator":
        notices.append(
            "It was calibrated against the simulator, which is not valid for a real arm."
        )
    if not calibration.agreement:
        notices.append("Its agreement with the reference world over policies was not measured.")
    if count := calibration.from_train_split:
        notices.append(
            f"{count} of its {calibration.replays} replays are of scenes that it learned from, or "
            "may have. Those flatter it."
        )

    closed = calibration.agreement.per_case if calibration.agreement else None
    if closed and closed.false_success is not None and closed.false_failure is not None:
        notices.append(
            f"With a policy in the loop, it passes {closed.false_success:.1%} of true failures and "
            f"fails {closed.false_failure:.1%} of true successes, over {closed.cases:,} cases."
        )

    errors = with_limits(calibration.false_success, calibration.false_failure)
    for share, limit, verb, truth in errors:
        if not share:
            notices.append(f"No true {truth} were replayed in it.")
        elif share.value > limit:
            notices.append(
                f"On replays it {verb} {share.value:.0%} of {share.count} true {truth}. Above "
                f"{limit:.0%}, its rates should not be believed."
            )
    return notices
