"""The rollout loop: any policy in any world."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from rollyard.platform.core.case import Case
from rollyard.platform.core.episode import SIMULATOR, Episode
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.policy import Policy, Request
from rollyard.platform.core.world import Live, LostError, World
from rollyard.platform.policies.reply import Ask, Reply, Trusted, ask_of
from rollyard.platform.rollout.rules import Rules
from rollyard.platform.rollout.trial import Trial

type _Waiting = deque[tuple[Case, tuple[str, ...]]]  # each with the reasons that it began again

_LOST = "its simulator crashed or hung"
_MOST_LOSSES = 2  # for one case. After those, it is no accident.


@dataclass(frozen=True)
class Lane:
    world: World
    ask: Ask
    live: Live | None = None
    environment: str = ""  # the name of one that can run a case again from its seed


def roll_out(
    lanes: Sequence[Lane], name: str, cases: Sequence[Case], batch: int, rules: Rules
) -> list[Episode]:
    """Run the cases to their ends, `batch` at a time in each lane. `name` labels the policy.

    Lanes take turns, so one's world moves while another's requests are with the policy.
    """
    waiting: _Waiting = deque((case, ()) for case in cases)
    episodes: dict[str, Episode] = {}
    turns = deque(_run(lane, name, waiting, batch, rules) for lane in lanes)
    while turns:
        turn = turns.popleft()
        if (finished := next(turn, None)) is not None:
            episodes |= {each.info.case.id: each for each in finished}
            turns.append(turn)
    return [episodes[case.id] for case in cases]


def roll_out_one(policy: Policy, name: str, world: World, case: Case) -> Episode:
    """One case in this process, under the default rules."""
    return roll_out([Lane(world, ask_of(Trusted(policy)))], name, [case], 1, Rules())[0]


def _run(
    lane: Lane, name: str, waiting: _Waiting, batch: int, rules: Rules
) -> Iterator[list[Episode]]:
    """Pauses whenever it has sent requests, and gives the episodes that have ended by then."""
    trials: dict[int, Trial] = {}
    finished: list[Episode] = []
    while waiting or trials:
        free = [slot for slot in range(batch) if slot not in trials][: len(waiting)]
        if taken := {slot: waiting.popleft() for slot in free}:
            cases = {slot: case for slot, (case, _) in taken.items()}
            for slot, first in _surviving(lane.world.reset, cases, taken, trials, waiting).items():
                trials[slot] = Trial(cases[slot], first, rules, taken[slot][1])
        if not trials:
            continue

        requests = [trial.request() for trial in trials.values()]
        pending = lane.ask(requests)
        yield finished

        _step(lane, trials, waiting, requests, pending())
        ended, finished = [slot for slot, trial in trials.items() if not trial.running], []
        for slot, verdict in lane.world.score(ended).items() if ended else ():
            trial = trials.pop(slot)
            if trial.given_up:
                waiting.append((trial.case, trial.restarts))
            else:
                simulator = lane.environment or (SIMULATOR if verdict.truth else "")
                finished.append(trial.episode(name, lane.world.origin, verdict, simulator))
    yield finished


def _step(
    lane: Lane,
    trials: dict[int, Trial],
    waiting: _Waiting,
    requests: Sequence[Request],
    replies: Sequence[Reply],
) -> None:
    motions = {
        slot: trial.execute(request, reply)
        for (slot, trial), request, reply in zip(trials.items(), requests, replies, strict=True)
    }
    if lane.live:
        lane.live.expect(trials[0].ahead())
    for slot, observations in _surviving(lane.world.step, motions, {}, trials, waiting).items():
        trials[slot].observe(observations)
    if lane.live and lane.live.stopped:
        trials[0].stop()


def _surviving[Order, Answer](
    call: Callable[[Mapping[int, Order]], Mapping[int, Answer]],
    orders: Mapping[int, Order],
    beginning: Mapping[int, tuple[Case, tuple[str, ...]]],
    trials: dict[int, Trial],
    waiting: _Waiting,
) -> Mapping[int, Answer]:
    """The world's answers. A rollout that it has lost waits to begin again."""
    try:
        return call(orders)
    except LostError as error:
        under_way = {slot: (x.case, x.restarts) for slot, x in trials.items()} | dict(beginning)
        for slot in sorted(under_way.keys() & error.slots):
            case, restarts = under_way[slot]
            if restarts.count(_LOST) == _MOST_LOSSES:
                raise RollyardError(
                    f"{case.task} with seed {case.seed} never ends. {error}"
                ) from None
            trials.pop(slot, None)
            waiting.appendleft((case, (*restarts, _LOST)))
        return error.rest
