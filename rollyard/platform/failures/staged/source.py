"""A successful episode, ready to be run again with other commands for one of its objects."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import ArmTrack, Episode, Outcome, TruthTrack
from rollyard.platform.core.observation import ArmState
from rollyard.platform.core.stage import Stage, StageKind, errands_of, passed
from rollyard.platform.core.task import Task
from rollyard.platform.failures.staged.takeover import Mistaken, taken_over
from rollyard.platform.robots.kinematics import kinematics_in
from rollyard.platform.rollout.diagnosis.reading import rises
from rollyard.platform.rollout.events import is_closing
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.worlds.mujoco.simulation import Simulation, is_plausible

FINGER_CLEARANCE = 0.025  # m of the TCP above the target's top, by which an offset is complete

_RAMP_STEPS = 6
_BEFORE_A_HANDLE = 0.04  # m, likewise
_LEAVING = 14  # frames that a replay goes on for, after its object should have been in place
_DETOUR = 30  # frames that a mistaken teacher has, beyond the source's
_CARRYING = (StageKind.MOVE, StageKind.ALIGN, StageKind.SLIDE, StageKind.PUSH)


@dataclass(frozen=True)
class Change:
    """What a replay does differently."""

    offset: tuple[float, float, float] = (0, 0, 0)  # of the TCP, m
    turn: float = 0.0  # rad
    gripper: np.ndarray | None = None  # [T] commanded openings
    target_shift: tuple[float, float, float] | None = None  # in the first frame, m
    ramp: tuple[float, float] | None = None  # frames; by default the last before the contact
    path: np.ndarray | None = None  # [T, 3], a further offset for each frame
    rows: np.ndarray | None = None  # [T], the source's frame that each frame follows
    arms: tuple[int, ...] | None = None  # by default, those that take the object


@dataclass(frozen=True)
class Replay:
    """The physics of one replay. Drawing it is left until it is known to be wanted."""

    change: Change
    simulation: Simulation | None  # None for an imported demonstration
    start_frame: int
    measured: ArmTrack
    executed: ArmTrack
    truth: TruthTrack
    outcome: str
    displacement: float  # of the target: up or down, if it is to be lifted
    undone: bool  # the target's last stage does not hold in the end, and no rule was broken
    took_another: bool


class Source:
    """It is bound to one errand: the stages on one object, which is its target."""

    closing_lag = 0  # frames that its fingers take to meet, beyond those of our own grippers

    def __init__(
        self, episode: Episode, task: Task, catalogue: Catalogue, threshold: float, errand: int = 0
    ) -> None:
        assert episode.truth is not None
        self.episode, self.truth, self.case = (
            episode,
            episode.truth,
            SceneCase.of(episode.info.case),
        )
        self.task, self.catalogue, self.stroke = task, catalogue, episode.embodiment.stroke
        self.threshold, self.runs = threshold, 0

        self.errands = errands_of(task.stages(self.case))
        self.stages = self.errands[errand]
        self.target, self.arms = self.stages[0].object, self.stages[0].arms
        dones = [self._firsts(each)[-1] for each in self.errands]
        self.done, self.last = dones[errand], len(episode) - 1
        self.begin = max((each for each in dones if each < self.done), default=0)
        self.end = self.last if self.done == max(dones) else min(self.done + _LEAVING, self.last)
        self.closing = self._contact()

    @property
    def openings(self) -> np.ndarray:
        """A copy of those commanded to the hand that takes the target, or the narrower of two."""
        return self.episode.executed.gripper[:, self.arms].min(axis=1)

    @cached_property
    def clear_frame(self) -> int:
        """The last frame before the contact at which the fingers are clear of the target."""
        thing, before = self.case.scene.objects[self.target], slice(self.closing)
        tcp, poses = (
            self.episode.executed.tcp[before, self.arms[0]],
            self.truth.object_poses[before],
        )
        if thing.is_loose:
            reach = self.catalogue.shape_of(self.case.scene.engine, thing).top * thing.scale
            clear = tcp[:, 2] > poses[-1, self.target, 2] + reach + FINGER_CLEARANCE
        else:
            ways = self.stages[0].off_grip(self.case, tcp, poses)
            clear = np.linalg.norm(ways, axis=1) > _BEFORE_A_HANDLE
        return int(np.flatnonzero(clear).max(initial=1))

    @cached_property
    def carrying(self) -> tuple[int, int]:
        """The frames in which the target sets off for its destination, and arrives."""
        at = next(index for index, each in enumerate(self.stages) if each.kind in _CARRYING)
        firsts = self._firsts(self.stages)
        return max(firsts[at - 1], self.closing), firsts[at]

    @cached_property
    def opening(self) -> int:
        """The frame in which the hand is told to let go at the destination, if it is."""
        commands = self.episode.executed.gripper[:, self.stages[-1].arms[0]]
        frames = rises(~is_closing(self.stroke, commands))
        return next((each for each in frames if each > self.carrying[0]), self.done)

    def run(self, change: Change) -> Replay | None:
        """Restore the scene and first state, and track the commands. None if that cannot be.

        A replay that fails ends soon after, and leaves the later objects alone.
        """
        own, commands = self.episode.executed, self._commands(change)
        end = self.end if change.rows is None else len(change.rows) - 1
        wanted = [each for _, each in zip(range(end + 1), commands, strict=False)]
        if len(wanted) <= end:
            return None

        self.runs += 1
        start, simulation = 0, self._simulation
        if change.target_shift:
            simulation = Simulation(self._moved(change.target_shift), self.catalogue)
        else:
            # Until the commands differ, the replay is its source, so it continues from there.
            simulation.restore(self.episode, start := self._last_same(ArmTrack.of(wanted)))

        states = [self.episode.measured.at(frame) for frame in range(start + 1)]
        states += _followed(simulation, wanted[start + 1 :])
        if self._is_done(simulation.case, ArmTrack.of(states), simulation.truth()):
            wanted += (rest := [*commands])
            states += _followed(simulation, rest)
            if change.rows is None and len(wanted) < len(own.tcp):
                return None
        tracks = ArmTrack.of(states), ArmTrack.of(wanted), simulation.truth()
        return self._replay(change, simulation, start, *tracks)

    def mistake(self, one: int, other: int) -> Replay | None:
        """The teacher goes on from the errand's beginning, and takes each object for the other."""
        self.runs += 1
        ends = [
            self._firsts(x)[-1] for x in self.errands if x[0].object in (one, other, self.target)
        ]
        seconds = (max(ends) + _DETOUR) * self.case.period
        is_last = self.end == self.last
        limit = self.case.time_limit if is_last else seconds
        task = Mistaken(self.task, one, other)
        made = taken_over(self.episode, self.begin, task, self.catalogue, limit)
        assert made.truth
        tracks = made.measured, made.executed, made.truth
        return self._replay(Change(), self._simulation, self._last_same(made.executed), *tracks)

    def _replay(
        self,
        change: Change,
        simulation: Simulation,
        start: int,
        measured: ArmTrack,
        executed: ArmTrack,
        truth: TruthTrack,
    ) -> Replay | None:
        if not is_plausible(truth):
            return None
        case, poses = simulation.case, truth.object_poses
        outcome = self.task.score_replay(case, measured, truth, self.threshold)
        moves = poses[:, self.target, :3] - poses[0, self.target, :3]
        is_lifted = any(each.kind == StageKind.LIFT for each in self.stages)
        moved = np.abs(moves[:, 2]) if is_lifted else np.linalg.norm(moves, axis=1)
        breach = self.task.mishap(case, measured, truth)
        is_over = outcome == Outcome.SUCCESS or (breach and breach.final)
        undone = not (is_over or self._is_done(case, measured, truth))

        due = self.truth.object_poses[min(len(poses) - 1, self.last), :, 2]
        others = np.delete(poses[-1, :, 2] - due, self.target)
        took_another = bool((others > self.threshold).any())
        facts = outcome, float(moved.max()), undone, took_another
        return Replay(change, simulation, start, measured, executed, truth, *facts)

    def _is_done(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> bool:
        return bool(self.stages[-1].holds(case, measured, truth)[-1])

    def _firsts(self, stages: tuple[Stage, ...]) -> list[int]:
        """The frame from which each has been passed for good."""
        flags = passed(stages, self.case, self.episode.measured, self.truth)
        return [(rises(each) or [0])[-1] for each in flags.T]

    def _contact(self) -> int:
        """The frame in which the hand is told to close on the target, or else first moves it."""
        kinds = [each.kind for each in self.stages]
        if StageKind.GRASP in kinds:
            held = self._firsts(self.stages)[kinds.index(StageKind.GRASP)]
            frames = [
                each for each in rises(is_closing(self.stroke, self.openings)) if each <= held
            ]
            return frames[-1] if frames else max(held, 1)
        places = self.truth.object_poses[self.begin :, self.target, :3]
        return max(
            self.begin + int((np.linalg.norm(places - places[0], axis=1) > 0.002).argmax()), 1
        )

    def _last_same(self, executed: ArmTrack) -> int:
        count, own = min(len(executed.tcp), self.last + 1), self.episode.executed
        differs = (executed.joints[:count] != own.joints[:count]).any(axis=1)
        differs |= (executed.gripper[:count] != own.gripper[:count]).any(axis=1)
        return max(int(differs.argmax()) - 1, 0)

    @cached_property
    def _simulation(self) -> Simulation:
        return Simulation(self.case, self.catalogue)

    def _commands(self, change: Change) -> Iterator[ArmState]:
        """The source's set-points with the change. They end early where a pose is out of reach."""
        own, arms = self.episode.executed, [*(change.arms or self.arms)]
        frames = np.arange(self.last + 1 if change.rows is None else len(change.rows))
        rows = np.tile(frames.clip(max=self.last)[:, None], own.tcp.shape[1])
        if change.rows is not None:
            rows[:, arms] = change.rows[:, None]

        # A knot's numbers are the joints of each arm, and then the opening of each.
        hands = np.arange(rows.shape[1])
        owners = np.append(hands.repeat(own.joints.shape[1] // len(hands)), hands)
        sources, numbers = rows[:, owners], np.arange(len(owners))
        knots = np.hstack([own.joints, own.gripper])[sources, numbers]
        vias = None
        if own.via is not None:
            went_on = np.diff(sources, axis=0, prepend=-1) == 1
            between = own.via[sources, :, numbers].swapaxes(1, 2)
            vias = np.where(went_on[:, None], between, knots[:, None])
        if change.gripper is not None:
            for column in own.joints.shape[1] + np.array(arms):
                changed = change.gripper != own.gripper[:, arms].min(axis=1)
                knots[changed, column] = change.gripper[changed]
                if vias is not None:
                    vias[changed, :, column] = change.gripper[changed, None]

        shifts, turns = self._offsets(change, frames)
        kinematics, count = kinematics_in(self.case.scene), own.joints.shape[1]
        correction = np.zeros(len(owners))
        for frame, knot in enumerate(knots):
            earlier, correction = correction, np.zeros(len(owners))
            if shifts[frame].any() or turns[frame]:
                poses = own.tcp[rows[frame], hands]
                poses[arms] = _displaced(poses[arms], shifts[frame], turns[frame])
                joints = kinematics.inverse(poses.squeeze(), (knot + earlier)[:count])
                if joints is None:
                    return
                correction[:count] = joints - knot[:count]
            via = None
            if vias is not None:
                via = vias[frame] + np.linspace(earlier, correction, vias.shape[1] + 2)[1:-1]
            command = kinematics.set_point(knot + correction, via)
            is_same = frame <= self.last and np.array_equal(command.knot, own.at(frame).knot)
            yield replace(own.at(frame), via=via) if is_same else command

    def _offsets(self, change: Change, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An offset ramps in, holds while the hand has the target, and is gone for the next."""
        steps = max(_RAMP_STEPS, float(np.linalg.norm(change.offset)) / 0.02)
        ramp = change.ramp or (max(self.clear_frame - steps, 0), self.clear_frame)
        shares = np.interp(frames, ramp, (0, 1))
        if self.end < self.last:
            shares *= np.interp(frames, (self.end - _RAMP_STEPS, self.end), (1, 0))
        shifts = shares[:, None] * change.offset
        return shifts if change.path is None else shifts + change.path, shares * change.turn

    def _moved(self, shift: tuple[float, float, float]) -> SceneCase:
        objects = list(self.case.scene.objects)
        x, y = objects[self.target].position
        moved = {"position": (x + shift[0], y + shift[1])}
        objects[self.target] = objects[self.target].model_copy(update=moved)
        scene = self.case.scene.model_copy(update={"objects": tuple(objects)})
        return self.case.model_copy(update={"scene": scene})


def _followed(simulation: Simulation, commands: list[ArmState]) -> list[ArmState]:
    return [simulation.measure() for _ in map(simulation.advance, commands)]


def _displaced(poses: np.ndarray, shift: np.ndarray, turn: float) -> np.ndarray:
    if not turn:
        return poses + np.pad(shift, (0, 4))
    attitudes = Rotation.from_rotvec((0, 0, turn)) * Rotation.from_quat(
        poses[:, 3:], scalar_first=True
    )
    return np.column_stack([poses[:, :3] + shift, attitudes.as_quat(scalar_first=True)])
