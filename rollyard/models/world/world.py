"""A trained world model as a World. After the first frame it consults no simulator."""

from collections.abc import Callable, Sequence

from rollyard.models.judge.verdict import judged_outcome
from rollyard.models.world.context import Rollout
from rollyard.models.world.imagination import Imagination
from rollyard.platform.core.case import Case
from rollyard.platform.core.episode import Origin
from rollyard.platform.core.observation import Observation
from rollyard.platform.core.world import Motion, Verdict
from rollyard.platform.records.clips import clip_text


class LearnedWorld:
    origin: Origin = "generated"

    def __init__(
        self,
        imagination: Imagination,
        first_frames: Callable[[Sequence[Case]], Sequence[Observation]],
        source: Origin = "simulated",
    ) -> None:
        """`source` is where the first frames come from."""
        self._imagination, self._first_frames, self._source = imagination, first_frames, source
        self._rollouts: list[Rollout] = []

    def reset(self, cases: Sequence[Case]) -> Sequence[Observation]:
        firsts = self._first_frames(cases)
        self._rollouts = [
            Rollout(case, clip_text(case, self._source), [first])
            for case, first in zip(cases, firsts, strict=True)
        ]
        return firsts

    def step(self, plans: Sequence[Motion]) -> list[list[Observation]]:
        before = [len(rollout.seen) for rollout in self._rollouts]
        self._imagination.advance(self._rollouts, plans)
        return [each.seen[count:] for each, count in zip(self._rollouts, before, strict=True)]

    def score(self) -> list[Verdict]:
        judge = self._imagination.judge
        return [Verdict(judged_outcome(judge, each.case, each.seen)) for each in self._rollouts]
