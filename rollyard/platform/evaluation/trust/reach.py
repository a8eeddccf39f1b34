"""Which of a world model's rollouts it cannot be believed on."""

from collections.abc import Mapping, Sequence, Set

from rollyard.platform.evaluation.rollout_row import RolloutRow
from rollyard.platform.records.action_range import Span, beyond
from rollyard.platform.records.controls import INTERVAL
from rollyard.platform.records.coverage import Coverage
from rollyard.platform.storage.store import under

# A run counts its do-nothing controls under these headings, by the case's id.
CONTROLS_TRIED, CONTROLS_PASSED = "controls_tried", "controls_passed"

_REMEDY = (
    "Train it on such episodes with --init, or `rollyard calibrate` it on them, and evaluate again."
)


def uncovered(rows: Sequence[RolloutRow], known: Coverage, who: str) -> dict[str, list[int]]:
    """The reason in words, with the indexes of its rollouts. Empty if all are covered."""
    cases = {row.case.id: row.case for row in rows}
    gaps = {name: gap for name, case in cases.items() if (gap := known.lacks(case))}
    if not gaps:
        return {}
    new = Coverage.union(gaps.values())
    reason = f"{who} was neither trained nor calibrated on their {new}. {_REMEDY}"
    return {reason: [row.index for row in rows if row.case.id in gaps]}


def unfamiliar(rows: Sequence[RolloutRow], new: Set[str], who: str) -> dict[str, list[int]]:
    """Likewise, for the cases whose first frames are `new` to it."""
    reason = (
        f"{who} has seen no first frames like theirs. A camera may have moved, or the scene "
        f"changed. {_REMEDY}"
    )
    indexes = [row.index for row in rows if row.case.id in new]
    return {reason: indexes} if indexes else {}


def strays_of(row: RolloutRow, actions: Sequence[Span], seconds: float) -> tuple[str, ...]:
    """In what it leaves the range of actions and the horizon, where those are known."""
    return *beyond(row.actions or (), actions), *["length"] * outlasts(row, seconds)


def outlasts(row: RolloutRow, seconds: float) -> bool:
    """Video comes in whole chunks, so a horizon within one of the case's own limit covers it."""
    case = row.case
    chunk, limit = INTERVAL * case.period, case.time_limit + case.hold_time
    return 0 < seconds < min(row.duration - 1e-6, limit - chunk + 1e-6)


def unearned(rows: Sequence[RolloutRow], counts: Mapping[str, int]) -> dict[str, list[int]]:
    """All of the rows, if doing nothing succeeded: in a control, or in one of the rows itself."""
    cases = {row.case.id for row in rows}
    tried = cases & under(counts, CONTROLS_TRIED).keys() | {x.case.id for x in rows if x.idle}
    passed = cases & under(counts, CONTROLS_PASSED).keys()
    passed |= {row.case.id for row in rows if row.idle and row.success}
    if not passed:
        return {}
    reason = (
        f"In this world model a do-nothing control succeeds on {len(passed)} of {len(tried)} "
        "cases, so a success shows no skill. Train the model and its judge for longer, on "
        "failures as well as successes."
    )
    return {reason: [row.index for row in rows]}
