"""A trained world model as a World. After the first frame it consults no simulator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from rollyard.models.judge.verdict import judged_outcome, judged_progress
from rollyard.models.world.context import Rollout
from rollyard.models.world.imagination import Imagination
from rollyard.platform.core.case import Case, Domain
from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.observation import Observation
from rollyard.platform.core.world import Motion, Verdict, World
from rollyard.platform.records.clips import clip_text
from rollyard.platform.records.controls import INTERVAL

_IDLE_TIME = 4.0  # s that a do-nothing control may wait before its final hold


class LearnedWorld(World):
    origin = "generated"

    def __init__(
        self,
        imagination: Imagination,
        first_frames: Callable[[Mapping[int, Case]], Mapping[int, Observation]],
        domain: Domain | None,
    ) -> None:
        """`domain` is that of the first frames."""
        self._imagination, self._first_frames, self._domain = imagination, first_frames, domain
        self._rollouts: dict[int, Rollout] = {}

    def reset(self, cases: Mapping[int, Case]) -> Mapping[int, Observation]:
        firsts = self._first_frames(cases)
        for slot, case in cases.items():
            self._rollouts[slot] = Rollout(case, clip_text(case, self._domain), [firsts[slot]])
        return firsts

    def step(self, motions: Mapping[int, Motion]) -> dict[int, list[Observation]]:
        before = {slot: len(self._rollouts[slot].seen) for slot in motions}
        self._imagination.advance([self._rollouts[slot] for slot in motions], [*motions.values()])
        return {slot: self._rollouts[slot].seen[count:] for slot, count in before.items()}

    def score(self, slots: Sequence[int]) -> dict[int, Verdict]:
        return {slot: self._verdict(self._rollouts.pop(slot)) for slot in slots}

    def _verdict(self, rollout: Rollout) -> Verdict:
        given = self._imagination.judge, rollout.case, rollout.seen
        if (outcome := judged_outcome(*given)) == Outcome.UNJUDGED:
            return Verdict(outcome)
        return Verdict(outcome, progress=judged_progress(*given))

    def rewards_idling(self, case: Case) -> bool:
        """Whether a robot that never moves succeeds, at any moment that it might stop at."""
        first, judge = self._first_frames({0: case})[0], self._imagination.judge
        rollout = Rollout(case, clip_text(case, self._domain), [first])
        steps = round(min(case.time_limit, _IDLE_TIME) / case.period) + case.hold_steps
        rest = first.commanded
        if rest.vector is not None:
            rest = replace(rest, vector=rest.vector * ~case.embodiment.action_is("delta"))
        self._imagination.advance([rollout], [[rest] * max(steps, INTERVAL)])
        ends = range(len(rollout.seen), max(case.hold_steps, 1), -INTERVAL)
        return any(judged_outcome(judge, case, rollout.seen[:x]) == Outcome.SUCCESS for x in ends)
