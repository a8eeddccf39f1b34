"""A Gymnasium environment as a World."""

import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from rollyard.platform.core.case import Case
from rollyard.platform.core.episode import SUCCESS_CHANNEL, Outcome
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.observation import ArmState, Observation
from rollyard.platform.core.policy import Decision, Plan, Request, Status
from rollyard.platform.core.world import LostError, Motion, Verdict, World
from rollyard.platform.worlds.gym.process import EnvHere, EnvProcess
from rollyard.platform.worlds.gym.profile import GymProfile
from rollyard.platform.worlds.mujoco.render_backend import Backend

MOST_STEPS = 10_000  # of an environment that has no step limit

_TAKE: dict[str, Callable] = {
    "max": max,
    "min": min,
    "last": lambda x: x[-1],
    "sum": sum,
    "mean": np.mean,
}


@dataclass
class _Rollout:
    case: Case
    steps: int = 0
    success: bool | None = None  # None until the environment has said either
    channels: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    info: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))


def _unless[T](lost: LostError | None, answers: dict[int, T]) -> dict[int, T]:
    if lost:
        lost.rest = {slot: each for slot, each in answers.items() if slot not in lost.slots}
        raise lost
    return answers


class GymWorld(World):
    """Each slot has a process of its own, unless the config lets them share one."""

    def __init__(self, profile: GymProfile, renderer: Backend, here: bool = False) -> None:
        """With `here`, an environment that Rollyard's own Python can run stays in this process."""
        self.embodiment = profile.embodiment
        self._profile, self._config = profile, profile.spec.config
        self._launch = profile.spec.launch(renderer, profile.observations.renders)
        is_ours = self._launch.python == sys.executable and self._launch.folder
        self._start = EnvHere if here and is_ours else EnvProcess
        self._processes: dict[int, EnvProcess | EnvHere] = {}
        self._rollouts: dict[int, _Rollout] = {}

    def reset(self, cases: Mapping[int, Case]) -> dict[int, Observation]:
        draws = self.drawing != "nothing"
        orders = {
            slot: {"task": case.task, "seed": case.seed, "draw": draws and self._renders}
            for slot, case in cases.items()
        }
        firsts = {}
        moments, lost = self._call("reset", orders, None)
        for slot, moment in moments.items():
            self._rollouts[slot] = _Rollout(cases[slot])
            start = self._profile.actions.at_rest(self._own(moment))
            firsts[slot] = self._observe(slot, moment, ArmState.of_vector(start), draws)
        return _unless(lost, firsts)

    def step(self, motions: Mapping[int, Motion]) -> dict[int, list[Observation]]:
        moving = {slot: motion for slot, motion in motions.items() if motion}
        wanted = {slot: self._frames_wanted(slot, len(motion)) for slot, motion in moving.items()}
        draws_end, native = self.drawing != "nothing", self._profile.actions.native
        orders = {
            slot: {
                "actions": [native(np.asarray(each.vector)) for each in motion],
                "draw": [each and self._renders for each in wanted[slot]],
                "draw_end": draws_end and self._renders,
            }
            for slot, motion in moving.items()
        }

        seen: dict[int, list[Observation]] = {slot: [] for slot in motions}
        answers, lost = self._call("step", orders, sum(map(len, moving.values())))
        for slot, moments in answers.items():
            for moment, action, shown in zip(moments, moving[slot], wanted[slot], strict=False):
                self._count_step(self._rollouts[slot], moment)
                shown = shown or (draws_end and moment["ended"])
                seen[slot].append(self._observe(slot, moment, action, shown))
        return _unless(lost, seen)

    def score(self, slots: Sequence[int]) -> dict[int, Verdict]:
        return {slot: self._verdict(self._rollouts[slot]) for slot in slots}

    def teach(self, request: Request) -> Decision:
        slot = next(x for x, each in self._rollouts.items() if each.case.id == request.rollout)
        (action,) = self._process(slot).call("teach", [slot])
        return Decision(Status.EXECUTE, Plan.of_actions([self._profile.actions.row(action)]))

    def close(self) -> None:
        while self._processes:
            self._processes.popitem()[1].close()

    @property
    def _renders(self) -> bool:
        return self._profile.draws_on_request

    def _frames_wanted(self, slot: int, count: int) -> list[bool]:
        """Those that the recording keeps. A policy looks at the last, so the others are spaced
        from that: to draw one more just beside it would double the cost of a short chunk."""
        rollout, steps = self._rollouts[slot], range(1, count + 1)
        every = cast(int, rollout.case.details.get("frame_every", 1))
        if self.drawing == "for_policy":
            pieces = max(round(count / every), 1)
            return [x * pieces // count > (x - 1) * pieces // count for x in steps]
        return [self.drawing == "for_record" and (rollout.steps + x) % every == 0 for x in steps]

    def _process(self, slot: int) -> EnvProcess | EnvHere:
        if (number := self._number(slot)) not in self._processes:
            self._processes[number] = self._start(self._launch)
        return self._processes[number]

    def _number(self, slot: int) -> int:
        return 0 if self._config.share_process else slot

    def _call(
        self, call: str, orders: Mapping[int, dict], steps: int | None
    ) -> tuple[dict[int, Any], LostError | None]:
        """A process that is lost starts afresh at its next reset."""
        slots_of: dict[int, list[int]] = defaultdict(list)
        for slot in orders:
            slots_of[self._number(slot)].append(slot)
        for number, slots in slots_of.items():
            self._process(number).ask(call, [orders[x] | {"slot": x} for x in slots], steps)

        answers, lost = dict[int, Any](), None
        for number, slots in slots_of.items():
            try:
                answers.update(zip(slots, self._processes[number].answer(), strict=True))
            except LostError as error:
                del self._processes[number]
                held = (x for x in {*self._rollouts, *slots} if self._number(x) == number)
                error.slots, lost = [*(lost.slots if lost else ()), *held], error
        return answers, lost

    def _own(self, moment: Mapping[str, Any]) -> dict[str, np.ndarray]:
        return self._profile.observations.own(moment["observation"])

    def _count_step(self, rollout: _Rollout, moment: Mapping[str, Any]) -> None:
        rollout.steps += 1
        for key, value in moment["info"].items():
            rollout.info[key].append(value)
        if rollout.steps >= MOST_STEPS and not (self._profile.step_limit or moment["ended"]):
            raise RollyardError(
                f"A rollout of {self._launch.name} has not ended after {MOST_STEPS:,} steps. "
                "Register it with `max_episode_steps`, or give `step_limit` in its config."
            )

    def _observe(
        self, slot: int, moment: Mapping[str, Any], action: ArmState, shown: bool
    ) -> Observation:
        rollout, reader = self._rollouts[slot], self._profile.observations
        native = moment["observation"]
        if moment["success"] is not None:
            rollout.success = rollout.success or moment["success"]
        for key, value in reader.privileged(native).items():
            rollout.channels[key].append(value)
        rollout.channels["env.reward"].append(moment.get("reward", 0.0))
        rollout.channels[SUCCESS_CHANNEL].append(bool(moment["success"]))

        return Observation(
            time=round(rollout.steps / self.embodiment.rate, 9),
            views=reader.views(native, moment.get("pictures", {})) if shown else {},
            state=ArmState.of_vector(np.concatenate([[], *self._own(moment).values()])),
            commanded=action,
            ended=moment.get("ended", False),
            native=native,
        )

    def _verdict(self, rollout: _Rollout) -> Verdict:
        figures = {"return": sum(rollout.channels["env.reward"])}
        for name, figure in self._config.figures.items():
            if values := rollout.info[figure.info]:
                figures[name] = float(_TAKE[figure.take](values))
            elif rollout.steps:
                raise RollyardError(
                    f"{self._launch.name} never had '{figure.info}' in its info. Correct the "
                    f"figure {name} in its config."
                )
        outcome = {True: Outcome.SUCCESS, False: Outcome.FAILED, None: Outcome.UNJUDGED}
        channels = {key: np.array(rows) for key, rows in rollout.channels.items()}
        return Verdict(outcome[rollout.success], figures=figures, channels=channels)
