"""The rollout loop: any policy, through Sys0, in any world."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from rollyard.platform.core.case import Case
from rollyard.platform.core.episode import Episode
from rollyard.platform.core.policy import Policy
from rollyard.platform.core.world import Live, World
from rollyard.platform.policies.reply import Ask, Trusted
from rollyard.platform.rollout.rules import Rules
from rollyard.platform.rollout.trial import Trial


@dataclass(frozen=True)
class Lane:
    world: World
    ask: Ask
    live: Live | None = None


def roll_out(
    lanes: Sequence[Lane], name: str, cases: Sequence[Case], batch: int, rules: Rules
) -> list[Episode]:
    """Run the cases to their ends, `batch` at a time in each lane. `name` labels the policy.

    Lanes take turns, so one's world moves while another's requests are with the policy.
    """
    waiting: deque[tuple[Case, tuple[str, ...]]] = deque((case, ()) for case in cases)
    episodes: dict[str, Episode] = {}

    def run(lane: Lane) -> Iterator[None]:
        while waiting:
            taken = [waiting.popleft() for _ in range(min(batch, len(waiting)))]
            firsts = lane.world.reset([case for case, _ in taken])
            trials = [
                Trial(case, first, rules, restarts)
                for (case, restarts), first in zip(taken, firsts, strict=True)
            ]
            yield from _rounds(lane, trials)

            for trial, verdict in zip(trials, lane.world.score(), strict=True):
                if trial.given_up:
                    waiting.append((trial.case, trial.restarts))
                else:
                    episodes[trial.case.id] = trial.episode(name, lane.world.origin, verdict)

    deque(zip_longest(*map(run, lanes)), maxlen=0)
    return [episodes[case.id] for case in cases]


def roll_out_one(policy: Policy, name: str, world: World, case: Case) -> Episode:
    """One case in this process, under the default rules."""
    return roll_out([Lane(world, Trusted(policy).ask)], name, [case], 1, Rules())[0]


def _rounds(lane: Lane, trials: Sequence[Trial]) -> Iterator[None]:
    while running := [trial for trial in trials if trial.running]:
        requests = [trial.request() for trial in running]
        pending = lane.ask(requests)
        yield

        motions = {
            trial: trial.execute(request, reply)
            for trial, request, reply in zip(running, requests, pending(), strict=True)
        }
        if lane.live:
            lane.live.expect(trials[0].ahead())
        results = lane.world.step([motions.get(trial, ()) for trial in trials])
        for trial, observations in zip(trials, results, strict=True):
            trial.observe(observations)
        if lane.live and lane.live.stopped:
            trials[0].stop()
