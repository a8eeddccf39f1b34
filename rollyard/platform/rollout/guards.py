"""A user's Task or World, held to its interface at every call, with errors that say what to do."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, get_args

import numpy as np

from rollyard.platform.core.case import Case, SceneCase
from rollyard.platform.core.embodiment import Channel, Embodiment, size_on
from rollyard.platform.core.episode import ArmTrack, Origin, TruthTrack
from rollyard.platform.core.errors import RollyardError, described
from rollyard.platform.core.observation import ArmState, Observation
from rollyard.platform.core.policy import Decision, Request
from rollyard.platform.core.scene import Rig
from rollyard.platform.core.stage import Stage
from rollyard.platform.core.task import Draw, Task, Truth
from rollyard.platform.core.world import Motion, Verdict, World
from rollyard.platform.policies.reply import reply_of
from rollyard.platform.robots.executors import fitted

_TRACK_SIZES, _KIND_SIZES = {"tcp": [7], "gripper": [1]}, {"tcp_pose": [2, 3, 7]}


class _Call:
    """One method of a user's object."""

    def __init__(self, owner: object, method: str) -> None:
        self._method, self._name = getattr(owner, method), f"{type(owner).__name__}.{method}"

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self._method(*arguments)
        except RollyardError:
            raise
        except Exception as error:  # the user's code may raise anything
            raise RollyardError(f"{self._name} raised {described(error)}. Fix that.") from error

    def require(self, holds: object, wanted: str, given: object) -> None:
        if not holds:
            raise RollyardError(f"{self._name} must give {wanted}, not {_shown(given)}.")

    def by_slot(self, slots: Any) -> Mapping[int, Any]:
        given = self(slots)
        self.require(isinstance(given, Mapping), "a dict with the slots as its keys", given)
        self.require({*given} == {*slots}, f"the slots that it was given, {[*slots]}", [*given])
        return given

    def numbers(self, given: Any, shape: tuple[int, ...], what: str) -> np.ndarray:
        """A copy, since the user's code may reuse its buffers."""
        try:
            array = np.array(given)
        except ValueError:  # rows of several lengths
            array = np.array(None)
        fits = array.dtype.kind in "biuf" and array.shape == shape
        self.require(fits, f"{what} as numbers of shape {list(shape)}", given)
        self.require(np.isfinite(array).all(), f"finite {what}", array[~np.isfinite(array)][0:1])
        return array if array.dtype.kind == "f" else array.astype(float)

    def progress(self, given: Any, frames: int) -> np.ndarray:
        progress = self.numbers(given, (frames,), "the progress of every frame")
        outside = progress[(progress < 0) | (progress > 1)]
        self.require(not outside.size, "progress from 0 to 1", outside[:1])
        return progress

    def outcome(self, given: Any) -> str:
        is_word = isinstance(given, str) and re.fullmatch(r"[a-z][a-z0-9_]*", given)
        self.require(is_word, "'success', or a lower-case word for the failure", given)
        return str(given)

    def decision(self, request: Request, *arguments: Any) -> Decision:
        reply = reply_of(self(request, *arguments), 0.0)
        try:
            if not reply.decision:
                raise ValueError(reply.detail)
            if reply.decision.plan and request.embodiment:
                fitted(reply.decision.plan, request.embodiment)
        except ValueError as error:
            raise RollyardError(f"{self._name} gave no usable decision: {error}.") from None
        return reply.decision


class GuardedTask(Task):
    def __init__(self, task: object) -> None:
        name = type(task).__name__
        if not isinstance(task, Task):
            raise RollyardError(f"{name} is no task. Make it a subclass of rollyard.Task.")
        for methods in (("draw",), ("progress", "stages")):
            if all(getattr(type(task), each) is getattr(Task, each) for each in methods):
                raise RollyardError(f"{name} is not a whole task. Give it a `{methods[0]}` method.")
        self._task = task

    def draw(self, draw: Draw) -> SceneCase:
        call = _Call(self._task, "draw")
        case = call(draw)
        call.require(isinstance(case, SceneCase), "what `draw.case(...)` returns", case)
        count = len(case.scene.objects)
        for goal in case.goals:
            known = all(0 <= each < count for each in goal.referents)
            call.require(known, f"referents from 0 to {count - 1}", goal.referents)
        return case

    def teach(self, request: Request, truth: Truth) -> Decision:
        return _Call(self._task, "teach").decision(request, truth)

    def stages(self, case: SceneCase) -> Sequence[Stage]:
        call = _Call(self._task, "stages")
        stages = call(case)
        are_stages = isinstance(stages, Sequence) and all(isinstance(x, Stage) for x in stages)
        call.require(are_stages, "a list of rollyard.Stage", stages)
        return stages

    def progress(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> np.ndarray:
        call = _Call(self._task, "progress")
        return call.progress(call(case, measured, truth), len(measured.tcp))

    def score(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> str:
        self.progress(case, measured, truth)  # so that `score` is not blamed for a flaw of this
        call = _Call(self._task, "score")
        return call.outcome(call(case, measured, truth))

    def rule_for(self, case: Case) -> str:
        call = _Call(self._task, "rule_for")
        call.require(isinstance(rule := call(case), str), "the `rule` as text", rule)
        return rule

    def seen_through(self, case: SceneCase, rig: Rig) -> SceneCase:
        return _Call(self._task, "seen_through")(case, rig)


class GuardedWorld(World):
    def __init__(self, world: object) -> None:
        name = type(world).__name__
        if not isinstance(world, World):
            raise RollyardError(f"{name} is no world. Make it a subclass of rollyard.World.")
        if flaw := next(_attribute_flaws(world), None):
            raise RollyardError(f"In {name}: {flaw}")
        self._world, self.embodiment, self.origin = world, world.embodiment, world.origin
        self.instruction = world.instruction or f"Do the task of {name}."
        self.time_limit, self.rule = world.time_limit, world.rule
        self._frames: dict[int, int] = {}  # so far, in each slot

    def reset(self, cases: Mapping[int, Case]) -> dict[int, Observation]:
        call, self._world.drawing = _Call(self._world, "reset"), self.drawing
        self._frames |= dict.fromkeys(cases, 0)
        return {slot: self._seen(call, slot, each) for slot, each in call.by_slot(cases).items()}

    def step(self, motions: Mapping[int, Motion]) -> dict[int, list[Observation]]:
        call, seen = _Call(self._world, "step"), {}
        for slot, given in call.by_slot(motions).items():
            call.require(isinstance(given, Sequence), "a list of observations for a slot", given)
            count = len(motions[slot])
            ends = [row + 1 for row, each in enumerate(given) if getattr(each, "ended", False)]
            call.require(
                len(given) == min([count, *ends]),
                "one observation after each command, up to the first that has `ended`: "
                f"{min([count, *ends])} here",
                len(given),
            )
            seen[slot] = [self._seen(call, slot, each) for each in given]
            is_read = self.drawing == "for_policy" and self.embodiment.cameras and not ends
            if is_read and given:
                call.require(given[-1].views, "views in the last observation", given[-1].views)
        return seen

    def score(self, slots: Sequence[int]) -> dict[int, Verdict]:
        call = _Call(self._world, "score")
        return {slot: self._scored(call, slot, x) for slot, x in call.by_slot(slots).items()}

    def teach(self, request: Request) -> Decision:
        return _Call(self._world, "teach").decision(request)

    def close(self) -> None:
        _Call(self._world, "close")()

    def _seen(self, call: _Call, slot: int, given: Any) -> Observation:
        call.require(isinstance(given, Observation), "a rollyard.Observation", given)
        robot, frame = self.embodiment, self._frames[slot]
        self._frames[slot] += 1

        # The loop ends a rollout by this clock, and would never end one whose clock stood still.
        time = frame / robot.rate
        on_time = isinstance(given.time, Real) and abs(float(given.time) - time) * robot.rate < 1e-3
        call.require(on_time, f"the `time` {time:g} s after {frame} steps", given.time)

        call.require(isinstance(given.views, Mapping), "`views` as a dict", given.views)
        may_be_blind = frame or self.drawing == "nothing"
        is_whole = {*given.views} == {*robot.views} or (may_be_blind and not given.views)
        call.require(is_whole, f"the embodiment's views, {[*robot.views]}", [*given.views])
        for view in robot.cameras if given.views else ():
            image, shape = given.views[view.name], (view.height, view.width, 3)
            fits = isinstance(image, np.ndarray) and (image.dtype, image.shape) == (np.uint8, shape)
            call.require(fits, f"the view {view.name} as uint8 of shape {list(shape)}", image)
        return replace(
            given,
            time=time,
            views={name: image.copy() for name, image in given.views.items()},
            state=_state(call, given.state, robot.state, "state"),
            commanded=_state(call, given.commanded, robot.action, "commanded"),
            ended=bool(given.ended),
        )

    def _scored(self, call: _Call, slot: int, given: Any) -> Verdict:
        call.require(isinstance(given, Verdict), "a rollyard.Verdict", given)
        frames = self._frames.pop(slot)
        call.require(given.truth is None, "no `truth`; use `channels`", given.truth)
        for field in ("figures", "channels"):
            named = getattr(given, field)
            is_named = isinstance(named, Mapping) and all(isinstance(key, str) for key in named)
            call.require(is_named, f"`{field}` as a dict of names", named)
        is_count = isinstance(given.collisions, int | np.integer | None)
        call.require(is_count, "`collisions` as a count", given.collisions)
        return Verdict(
            outcome=call.outcome(given.outcome),
            collisions=None if given.collisions is None else int(given.collisions),
            progress=None if given.progress is None else call.progress(given.progress, frames),
            figures={
                name: float(call.numbers(each, (), f"the figure {name}"))
                for name, each in given.figures.items()
            },
            channels={
                name: call.numbers(each, (frames, *np.shape(each)[1:]), f"the channel {name}")
                for name, each in given.channels.items()
            },
        )


def embodiment_flaws(robot: Embodiment) -> Iterator[str]:
    """What keeps a user's world from running with it, each with its remedy."""
    if not robot.action:
        yield "the embodiment takes no action. Give it a Channel in `action`."
    if robot.has_servos:
        yield "only Rollyard's own arms take an action on the track `joints`. Leave `track` out."
    if robot.hands > 1:
        yield "the track `tcp` holds one hand. Leave `track` out of the channels of several."
    if not robot.action_size and robot.action and not robot.hands:
        yield "a robot that follows waypoints must measure its hand on the track `tcp`. Add that."
    for each in (*robot.state, *robot.action):
        sizes = _TRACK_SIZES.get(each.track) or _KIND_SIZES.get(each.kind) or [each.size]
        if each.size not in sizes:
            allowed = " or ".join(map(str, sizes))
            yield f"{each.name} has {each.size} numbers. Give it {allowed}, or another `kind`."
        if each.low and each.high and np.greater(each.low, each.high).any():
            yield f"the `low` of {each.name} is above its `high`. Swap them."
    for name in {each.name for each in robot.state} & {*robot.views, "instruction"}:
        yield f"`act` gets channels, views and `instruction` in one dict. Rename {name}."


def _attribute_flaws(world: World) -> Iterator[str]:
    if not isinstance(getattr(world, "embodiment", None), Embodiment):
        yield "it has no embodiment. Set `embodiment` to a rollyard.Embodiment."
    yield from embodiment_flaws(world.embodiment)
    if not (isinstance(world.time_limit, Real) and 0 < world.time_limit < math.inf):
        yield f"`time_limit` is {world.time_limit!r}. Give a number of seconds above 0."
    if not (isinstance(world.instruction, str) and isinstance(world.rule, str)):
        yield "`instruction` or `rule` is not text. Give each as a string."
    if world.origin not in (origins := get_args(Origin.__value__)):
        yield f"`origin` is {world.origin!r}. Give one of {', '.join(origins)}."


def _state(call: _Call, given: Any, channels: Sequence[Channel], field: str) -> ArmState:
    wanted = f"`{field}` as a rollyard.ArmState, such as `ArmState.of_vector(numbers)`"
    call.require(isinstance(given, ArmState), wanted, given)

    def on(track: Any) -> np.ndarray:
        size, numbers = size_on(channels, track), getattr(given, track)
        return call.numbers(() if numbers is None else numbers, (size,), f"`{field}.{track}`")

    opening = float(call.numbers(given.gripper, (), f"`{field}.gripper`"))
    vector = on("vector")
    return ArmState(on("joints"), on("tcp"), opening, None, vector if vector.size else None)


def _shown(given: object) -> str:
    if isinstance(given, np.ndarray):
        lone = given.size == 1
        return f"{given.item()!r:.40}" if lone else f"{given.dtype} of shape {list(given.shape)}"
    return f"{given!r:.120}"
