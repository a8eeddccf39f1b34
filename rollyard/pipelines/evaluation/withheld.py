"""Decides which rollouts of a run stay out of its scores."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rollyard.actors.policy_spec import PolicySpec
from rollyard.models.exposure import read_exposure
from rollyard.pipelines.evaluation.trust import Evidence
from rollyard.platform.core.case import Case
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.evaluation.rollout_row import RolloutRow, read_rows, withhold
from rollyard.platform.evaluation.trust.reach import strays_of, uncovered, unearned, unfamiliar
from rollyard.platform.records.exposure import Exposure
from rollyard.platform.storage.episodes import EpisodeStore
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.output import Output
from rollyard.platform.storage.store import Store

_REMEDY = "Evaluate on other scenes, as with another --seed, or add --keep-learned."


def rows_to_score(
    run: Output, policies: Sequence[PolicySpec], evidence: Evidence | None, keep_learned: bool
) -> list[RolloutRow]:
    rows, reasons = read_rows(run.root, withheld=False), dict[str, list[int]]()

    def remaining() -> list[RolloutRow]:
        taken = {index for indexes in reasons.values() for index in indexes}
        return [row for row in rows if row.index not in taken]

    if evidence:
        for who, known in evidence.known.items():
            reasons |= uncovered([row for row in remaining() if row.scored], known.coverage, who)
            scored = [row for row in remaining() if row.scored]
            reasons |= unfamiliar(scored, _new_to(known, scored, run.root), who)
        outside = {index for indexes in reasons.values() for index in indexes}
        actions, seconds = evidence.actions, evidence.seconds
        rows = [
            replace(row, uncovered=row.index in outside, strays=strays_of(row, actions, seconds))
            for row in rows
        ]
        reasons |= unearned([row for row in remaining() if row.scored], Store(run.root).counts)

    # A policy's scenes are kept out of its own score alone, which so never depends on its rivals.
    learners = [(name, name, each) for name, each in _exposures(policies)]
    learners += [(who, "", each) for who, each in evidence.exposures.items()] if evidence else []
    for who, policy, exposure in () if keep_learned else learners:
        own = (row for row in remaining() if policy in ("", row.policy))
        if seen := [row.index for row in own if exposure.has_seen(row.case)]:
            reasons[f"{who} was trained on their scenes. {_REMEDY}"] = seen
    return withhold(run, rows, reasons)


def _new_to(known: Exposure, rows: Sequence[RolloutRow], run: Location) -> set[str]:
    """The ids of the cases whose first frames are. Every policy begins from the same ones."""
    episodes, firsts = EpisodeStore(run), {row.case.id: row for row in reversed(rows)}
    return {
        row.case.id
        for row in sorted(firsts.values(), key=lambda row: row.index)
        if known.can_compare(row.case)
        and known.finds_new(row.case, episodes[row.index].observation(0).views)
    }


def require_unlearned(policies: Sequence[PolicySpec], cases: Sequence[Case]) -> None:
    """For a rig, whose trials are too costly to run and then leave out."""
    for name, exposure in _exposures(policies):
        if count := sum(map(exposure.has_seen, cases)):
            raise RollyardError(
                f"{name} was trained on the scenes of {count} of these cases. Give another --seed."
            )


def _exposures(policies: Sequence[PolicySpec]) -> Iterator[tuple[str, Exposure]]:
    return ((each.name, read_exposure(each.folder)) for each in policies if each.kind == "sys1")
