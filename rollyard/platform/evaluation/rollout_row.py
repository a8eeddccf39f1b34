"""One rollout, reduced to what is scored and listed."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rollyard.platform.core.case import Case
from rollyard.platform.core.episode import FAULTS, Conduct, Episode, EpisodeInfo, Failure, Outcome
from rollyard.platform.core.task import rule_of, task_of
from rollyard.platform.evaluation.rig_report import PROTOCOL
from rollyard.platform.policies.handicap import Handicap
from rollyard.platform.records.action_range import Span, spans_of
from rollyard.platform.rollout.diagnosis.labels import failure_of
from rollyard.platform.storage.episodes import EpisodeStore
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.output import Output
from rollyard.platform.storage.store import Store

_WITHHELD = "withheld.json"  # for each reason, the indexes of the rollouts that it keeps out
_NO_RULE = "Nothing says whether a rollout succeeded."
_LIKE_THE_RECORDINGS = "It ends as the recorded successes do."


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
    rule: str  # what counts as success, and who reads that
    idle: bool  # it commanded no motion at all
    failure: Failure | None = None
    scored: bool = True  # False if it is withheld, or its task has no verdicts in this run
    withheld: str = ""  # why its outcome, whatever that is, would mislead
    # The rest are of a rollout in a world model. `evaluate` sets the last two.
    actions: tuple[Span, ...] | None = None
    uncovered: bool = False  # it is withheld because its case is new to the model
    strays: tuple[str, ...] = ()  # the quantities in which it leaves the model's range

    @property
    def success(self) -> bool:
        return self.outcome == Outcome.SUCCESS

    @property
    def faulted(self) -> bool:
        """Whether the policy gave no usable reply. That says nothing of the world."""
        return self.outcome in FAULTS

    @property
    def instruction(self) -> str:
        return " Then: ".join(goal.instruction for goal in self.case.goals)

    @property
    def family(self) -> str:
        target = self.case.subject
        return target.asset if target else ""


def read_rows(run: Location, withheld: bool = True) -> list[RolloutRow]:
    """Without `withheld`, as they were before any was kept out of the scores.

    A label that is given afterwards, by someone who sees the policy's name, changes no score.
    """
    store, episodes = Store(run), EpisodeStore(run, labelled=False)
    files = store.manifest.files
    by_person = PROTOCOL in files and json.loads(store.read(PROTOCOL))["scored_by"] == "judge"
    rows = [row_of(i, episodes.load(i, images=False), by_person) for i in range(len(episodes))]
    return _without(_settled(rows), withheld_in(store) if withheld else {})


def withheld_in(run: Store) -> dict[str, list[int]]:
    return json.loads(run.read(_WITHHELD)) if _WITHHELD in run.manifest.files else {}


def withhold(
    run: Output, rows: Sequence[RolloutRow], reasons: Mapping[str, list[int]]
) -> list[RolloutRow]:
    """Keeps rollouts out of every score, now and whenever the run is read.

    `reasons` gives their indexes, and replaces any earlier reasons.
    """
    if reasons or _WITHHELD in run.manifest.files:
        run.add_files({_WITHHELD: json.dumps(reasons).encode()})
    return _without(rows, reasons)


def _without(rows: Sequence[RolloutRow], reasons: Mapping[str, list[int]]) -> list[RolloutRow]:
    why = {index: reason for reason, indexes in reasons.items() for index in indexes}
    return [
        replace(row, scored=False, withheld=why[row.index]) if row.index in why else row
        for row in rows
    ]


def _settled(rows: Sequence[RolloutRow]) -> list[RolloutRow]:
    # An environment may speak of success only when it happens. Its silence is then a failure.
    spoken = {row.case.task for row in rows if row.outcome in (Outcome.SUCCESS, Outcome.FAILED)}
    silent = {row.case.task for row in rows if row.outcome == Outcome.UNJUDGED} - spoken
    return [
        replace(row, scored=False, rule=_NO_RULE)
        if row.case.task in silent
        else replace(row, outcome=Outcome.FAILED)
        if row.outcome == Outcome.UNJUDGED
        else row
        for row in rows
    ]


def row_of(index: int, episode: Episode, by_person: bool = False) -> RolloutRow:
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
        measures={} if info.case.refusal else task_of(info.case).measures(episode),
        conduct=episode.conduct,
        rule=_rule(info, by_person),
        idle=is_idle(episode),
        failure=failure_of(episode),
        actions=spans_of(episode) if info.origin == "generated" else None,
    )


def aligned(rows: Sequence[RolloutRow], reference: Sequence[RolloutRow]) -> list[RolloutRow]:
    """With the reference's ids for the cases that differ from its own only in their pictures.

    A handicap's pushes follow from the id, so under another one it is not the same trial.
    """
    if {row.case.id for row in rows} & {row.case.id for row in reference}:
        return [*rows]
    known = {row.case.key: row.case for row in reference}
    twins = {row.case.id: (row.case, known[key]) for row in rows if (key := row.case.key) in known}
    scenes = {ours.scene_id: theirs.scene_id for ours, theirs in twins.values()}

    def renamed(case: Case) -> Case:
        name = twins[case.id][1].id if case.id in twins else case.id
        scene = scenes.get(case.scene_id, case.scene_id)
        return case.model_copy(update={"id": name, "scene_id": scene})

    return [x if is_pushed(x.policy) else replace(x, case=renamed(x.case)) for x in rows]


def is_pushed(policy: str) -> bool:
    handicap = Handicap.split(policy)[1]
    return bool(handicap.bias or handicap.noise)


def is_idle(episode: Episode) -> bool:
    """Whether its commands never change."""
    commands = (episode.executed.tcp, episode.executed.gripper, episode.executed.vector)
    return all(np.allclose(each, each[:1], atol=1e-4) for each in commands if each is not None)


def _rule(info: EpisodeInfo, by_person: bool) -> str:
    rule = rule_of(info.case)
    if info.origin == "generated":
        return f"As a learned judge reads the generated video: {rule or _LIKE_THE_RECORDINGS}"
    return f"As a person reads the video: {rule}" if by_person else rule
