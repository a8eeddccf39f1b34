"""A trained world model as a World. After the first frame it consults no simulator."""

from collections.abc import Callable, Mapping, Sequence

from rollyard.models.judge.verdict import judged_outcome
from rollyard.models.world.context import Rollout
from rollyard.models.world.imagination import Imagination
from rollyard.platform.core.case import Case, Domain
from rollyard.platform.core.observation import Observation
from rollyard.platform.core.world import Motion, Verdict, World
from rollyard.platform.records.clips import clip_text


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
        judge, ended = self._imagination.judge, {slot: self._rollouts.pop(slot) for slot in slots}
        return {slot: Verdict(judged_outcome(judge, x.case, x.seen)) for slot, x in ended.items()}
