"""Which of a world model's rollouts it cannot be believed on."""

from collections.abc import Mapping, Sequence

from rollyard.platform.evaluation.rollout_row import RolloutRow
from rollyard.platform.records.coverage import Coverage
from rollyard.platform.storage.store import under

# A run counts its do-nothing controls under these headings, by the case's id.
CONTROLS_TRIED, CONTROLS_PASSED = "controls_tried", "controls_passed"

_MOST_NAMED = 6


def uncovered(rows: Sequence[RolloutRow], known: Coverage, who: str) -> dict[str, list[int]]:
    """The reason in words, with the indexes of its rollouts. Empty if all are covered."""
    cases = {row.case.id: row.case for row in rows}
    gaps = {name: gap for name, case in cases.items() if (gap := known.lacks(case))}
    if not gaps:
        return {}
    new = (f"{aspect} ({_some(names)})" for aspect, names in Coverage.union(gaps.values()) if names)
    reason = (
        f"{who} was neither trained nor calibrated on their {' and '.join(new)}. Train it on such "
        "episodes with --init, or `rollyard calibrate` it on them, and evaluate again."
    )
    return {reason: [row.index for row in rows if row.case.id in gaps]}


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


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return "; ".join(names[:_MOST_NAMED]) + (f"; and {more} more" if more > 0 else "")
