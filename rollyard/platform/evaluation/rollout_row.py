"""One rollout, reduced to what is scored and listed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from rollyard.platform.core.case import Case
from rollyard.platform.core.episode import Conduct, Episode, Outcome
from rollyard.platform.core.task import task_of
from rollyard.platform.storage.episodes import EpisodeStore
from rollyard.platform.storage.location import Location


@dataclass(frozen=True)
class RolloutRow:
    index: int  # in the run's store
    policy: str
    case: Case
    outcome: str
    closings: int
    collisions: int | None
    rejections: list[str]
    observations: int
    duration: float
    conduct: Conduct
    figures: Mapping[str, float]  # that its world measured
    measures: Mapping[str, float | None]  # its task's own
    scored: bool = True  # False if its task has no verdicts in this run

    @property
    def success(self) -> bool:
        return self.outcome == Outcome.SUCCESS

    @property
    def instruction(self) -> str:
        return " Then: ".join(goal.instruction for goal in self.case.goals)

    @property
    def family(self) -> str:
        target = self.case.subject
        return target.asset if target else ""


def read_rows(run: Location) -> list[RolloutRow]:
    store = EpisodeStore(run)
    rows = [row_of(index, store.load(index, images=False)) for index in range(len(store))]
    # An environment may speak of success only when it happens. Its silence is then a failure.
    spoken = {row.case.task for row in rows if row.outcome in (Outcome.SUCCESS, Outcome.FAILED)}
    silent = {row.case.task for row in rows if row.outcome == Outcome.UNJUDGED} - spoken
    return [
        replace(row, scored=False)
        if row.case.task in silent
        else replace(row, outcome=Outcome.FAILED)
        if row.outcome == Outcome.UNJUDGED
        else row
        for row in rows
    ]


def row_of(index: int, episode: Episode) -> RolloutRow:
    info = episode.info
    return RolloutRow(
        index=index,
        policy=info.policy,
        case=info.case,
        outcome=info.outcome,
        closings=len(info.frames_of("close")),
        collisions=info.collisions,
        rejections=[each.rejection.value for each in info.rounds if each.rejection],
        observations=len(episode.conduct.latencies),
        duration=float(episode.times[-1]),
        figures=info.figures,
        measures=task_of(info.case).measures(episode),
        conduct=episode.conduct,
    )
