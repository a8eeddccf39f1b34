"""Checks of a Task and a World, made by rolling them out in the ordinary loop."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rollyard.platform.checks.findings import Findings
from rollyard.platform.checks.recordings import check_embodiment, check_episodes
from rollyard.platform.core.case import Case
from rollyard.platform.core.episode import Episode, Outcome
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.policy import Decision, Plan, Request, Status
from rollyard.platform.core.seeding import random_stream
from rollyard.platform.core.task import Task
from rollyard.platform.core.world import Teacher, World
from rollyard.platform.policies.reply import Responder, Trusted, ask_of
from rollyard.platform.rollout.loop import Lane, roll_out
from rollyard.platform.rollout.rules import Rules

_TEACHER_SHARE = 0.75  # of the cases, that a sound teacher succeeds in at least
_SHORTEST, _LONGER = 6, 3  # steps of the first short rollout, and how many more each next one has
TOGETHER = 3  # slots
# Stored data never names code to load, so these are called only for a built-in task.
_BUILT_IN_ONLY = (
    *("events", "measures", "facets", "marks", "hint", "captions"),
    *("violation", "judged", "judged_as"),
)


@dataclass(frozen=True)
class Bench:
    """Some cases, and a way to make a new world for them."""

    open: Callable[[], World]
    cases: Sequence[Case]

    @cached_property
    def short(self) -> "Bench":
        """Each of its rollouts ends at another step."""
        cases = [
            case.model_copy(update={"time_limit": min(limit, case.time_limit)})
            for row, case in enumerate(self.cases)
            for limit in [(_SHORTEST + _LONGER * (row % 5)) * case.period]
        ]
        return replace(self, cases=cases)

    def run(self, policy: Responder | None, slots: int = 1, worlds: int = 1) -> list[Episode]:
        """Without a policy, the teacher drives."""
        with ExitStack() as stack:
            opened = [stack.enter_context(closing(self.open())) for _ in range(worlds)]
            lanes = [Lane(each, ask_of(policy or Trusted(Teacher(each)))) for each in opened]
            return roll_out(lanes, "check", self.cases, slots, Rules())

    def run_backwards(self, policy: Responder | None) -> list[Episode]:
        return replace(self, cases=self.cases[::-1]).run(policy)[::-1]


def check_task(
    task: Task, draw: Callable[[], Sequence[Case]], world: Callable[[], World], findings: Findings
) -> None:
    """`task` is the user's own object. `draw` and `world` each use a new one."""

    def drawn() -> Iterator[str]:
        first, again = draw(), draw()
        if first != again:
            yield "`draw` gave two cases for one index. Take all chance from `draw.random`."
        if len({(x.model_dump_json(include={"scene", "goals", "details"})) for x in first}) == 1:
            yield "`draw` gave the same case for every index. Call `draw.scene()` for each."

    if findings.look("a case follows from its index", drawn):
        _check_scoring(
            Bench(world, draw()), Status.COMPLETE, _overrides(task, Task, "teach"), findings
        )
    if type(task).rule == Task.rule and not _overrides(task, Task, "rule_for"):
        findings.warnings.append("Set `rule` to a sentence, so that reports say what success is.")
    if unused := [name for name in _BUILT_IN_ONLY if _overrides(task, Task, name)]:
        findings.warnings.append(
            f"Only a built-in task's {', '.join(unused)} can be called, since stored data never "
            "loads your code. Put what you need in `progress` and `score`."
        )


def check_world(bench: Bench, has_teacher: bool, findings: Findings) -> None:
    check_embodiment(bench.cases[0].embodiment, findings)
    short, wander, alone = bench.short, Trusted(_Wander()), list[Episode]()

    def run() -> None:
        alone.extend(short.run(wander))
        with closing(bench.open()) as world:  # as when a policy's first reply is a fault
            world.reset({0: bench.cases[0]})
            world.step({0: ()})
            world.score([0])

    def repeats() -> Iterator[str]:
        if part := _difference(alone, short.run_backwards(wander)):
            yield (
                f"one seed and the same actions gave other {part}. Take all chance from "
                "`np.random.default_rng(case.seed)`, and keep nothing across a `reset`."
            )

    def varies() -> Iterator[str]:
        if not any(_difference([_start(alone[0])], [_start(each)]) for each in alone[1:]):
            yield "every case began alike. Draw each first state from `case.seed`."

    def moves() -> Iterator[str]:
        if not _difference(alone, short.run(Trusted(_Wander(salt="other"))), ("states", "views")):
            yield "other actions changed nothing that it shows. Apply each command in `step`."

    def independent() -> Iterator[str]:
        if part := _difference(alone, short.run(wander, TOGETHER)):
            yield (
                f"a rollout had other {part} when other slots were in use. Keep each slot's state "
                "and random generator apart, and touch only the slots that a call names."
            )
            return
        try:
            problem = _difference(alone, short.run(wander, worlds=2)) and "a rollout changed."
        except RollyardError as error:
            problem = str(error)
        if problem:
            yield (
                f"beside a second instance, {problem} Make the slots in `__init__`, not in the "
                "class or the module."
            )

    if not findings.attempt("reset, step and score fit the interface", run):
        return
    check_episodes(alone, findings)
    findings.look("seeds differ", varies)
    if findings.look("a seed repeats", repeats):
        findings.look("actions have an effect", moves)
        findings.look("slots are independent", independent)
    _check_scoring(bench, Status.OBSERVE, has_teacher, findings)


def _check_scoring(bench: Bench, idle: Status, has_teacher: bool, findings: Findings) -> None:
    count, taught = len(bench.cases), list[Episode]()

    def idle_fails() -> Iterator[str]:
        if easy := sum(each.info.success for each in bench.run(Trusted(_Idle(idle)))):
            yield (
                f"{easy} of {count} cases succeeded with no motion. Draw cases that do not begin "
                "at their goal, and score what the instruction asks for."
            )

    def teacher_succeeds() -> Iterator[str]:
        taught.extend(bench.run(None))
        outcomes = Counter(str(each.info.outcome) for each in taught)
        if outcomes.keys() == {Outcome.UNJUDGED}:
            findings.warnings.append("Every rollout is `unjudged`, so a run will have no rate.")
        elif outcomes[Outcome.SUCCESS] < _TEACHER_SHARE * count:
            yield (
                f"the teacher's {count} rollouts ended as {dict(outcomes)}. Watch them with "
                "`collect` and `report`, and mend `teach`, the scoring or the time limit."
            )

    def teacher_repeats() -> Iterator[str]:
        if part := _difference(taught, bench.run_backwards(None)):
            yield (
                f"the teacher gave one case other {part} the second time. Let `teach` and the "
                "scoring keep no memory and use no chance."
            )

    def agrees() -> Iterator[str]:
        for each in taught:
            if each.info.success and each.progress is not None and each.progress.max() < 1:
                yield "a rollout succeeded though its progress never reached 1. Make them agree."

    if not findings.look("doing nothing fails", idle_fails):
        return
    if not has_teacher:
        findings.warnings.append("It has no teacher, so `collect` needs a --policy.")
    elif findings.look("the teacher succeeds", teacher_succeeds):
        findings.look("the teacher repeats", teacher_repeats)
        findings.look("success is full progress", agrees)


@dataclass(frozen=True)
class _Idle:
    status: Status

    def decide(self, requests: Sequence[Request]) -> list[Decision]:
        return [Decision(self.status)] * len(requests)


@dataclass(frozen=True)
class _Wander:
    """Random plans of one to three steps, which follow from the rollout and its time alone."""

    salt: str = ""

    def decide(self, requests: Sequence[Request]) -> list[Decision]:
        return [Decision(Status.EXECUTE, self._plan(each)) for each in requests]

    def _plan(self, request: Request) -> Plan:
        robot, now = request.embodiment, request.observation
        assert robot
        label = request.rollout, round(now.time * robot.rate)
        steps, random = random_stream(*label).integers(1, 4), random_stream(*label, self.salt)
        if not robot.action_size:
            rows = [np.append(each.tcp, robot.stroke) for each in now.commanded.arms]
            times = np.arange(1, steps + 1) / robot.rate
            plan = Plan.of_rows(times, np.tile(np.concatenate(rows), (len(times), 1)))
            return plan.shifted(random.uniform(-0.005, 0.005, (steps, 3)))

        channels = [each for each in robot.action if each.track == "vector"]
        low = np.concatenate([each.low or [-1.0] * each.size for each in channels])
        high = np.concatenate([each.high or [1.0] * each.size for each in channels])
        return Plan.of_actions(low + (high - low) * random.random((steps, len(low))))


def _overrides(instance: object, base: type, method: str) -> bool:
    return getattr(type(instance), method) is not getattr(base, method)


def _start(episode: Episode) -> Episode:
    """Its first frame, as an episode."""
    info = episode.info.model_copy(update={"outcome": Outcome.UNJUDGED})
    return Episode.recorded(info, [episode.observation(0)], None, None, episode.conduct)


def _difference(
    first: Sequence[Episode], second: Sequence[Episode], parts: Sequence[str] = ()
) -> str | None:
    """The first part in which the two differ. Rounding, as in another batch, is no difference."""
    for one, other in zip(map(_parts, first), map(_parts, second), strict=True):
        for part in parts or one:
            for a, b in zip(one[part], other[part], strict=True):
                if a.shape != b.shape:
                    return part
                if not (np.allclose(a, b, 0, 1e-4) if a.dtype.kind == "f" else (a == b).all()):
                    return part
    return None


def _parts(episode: Episode) -> dict[str, list[np.ndarray]]:
    def numbers(*arrays: np.ndarray | None) -> list[np.ndarray]:
        return [np.empty(0) if each is None else each for each in arrays]

    measured, executed = episode.measured, episode.executed
    return {
        "states": numbers(measured.vector, measured.joints, measured.tcp, measured.gripper),
        "actions": numbers(executed.vector, executed.tcp, executed.gripper),
        "views": [episode.views[name].frames for name in sorted(episode.views)],
        "scores": numbers(np.array(str(episode.info.outcome)), episode.progress),
    }
