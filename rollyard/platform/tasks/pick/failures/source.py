"""A successful episode, ready to be run again with other commands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from rollyard.platform.core.episode import ArmTrack, Episode, TruthTrack
from rollyard.platform.core.observation import ArmState
from rollyard.platform.robots.kinematics import kinematics_of
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.tasks.pick.case import PickCase
from rollyard.platform.tasks.pick.success import displacement, physical_outcome
from rollyard.platform.worlds.mujoco.simulation import Simulation

_RAMP_STEPS = 6
FINGER_CLEARANCE = 0.025  # m of the TCP above the target's top, by which an offset is complete


@dataclass(frozen=True)
class Change:
    """What a replay does differently."""

    offset: tuple[float, float, float] = (0, 0, 0)  # of the TCP, m
    turn: float = 0.0  # rad
    gripper: np.ndarray | None = None  # [T] commanded openings
    target_shift: tuple[float, float, float] | None = None  # in the first frame, m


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
    displacement: float


class Source:
    closing_lag = 0  # frames that its fingers take to meet, beyond those of our own grippers

    def __init__(self, episode: Episode, catalogue: Catalogue, threshold: float) -> None:
        assert episode.truth is not None
        self.episode, self.truth, self.case = episode, episode.truth, PickCase.of(episode.info.case)
        self.target, self.lift_height = self.case.target, self.case.lift_height
        self.catalogue, self.stroke = catalogue, episode.embodiment.stroke
        self.threshold = threshold
        self.closing = episode.info.frames_of("close")[0]
        self.runs = 0

    @cached_property
    def clear_frame(self) -> int:
        """The last frame before the closing at which the fingers are above the target."""
        target = self.case.scene.objects[self.case.target]
        reach = self.catalogue.asset(self.case.scene.engine, target.asset).top * target.scale
        top = self.truth.object_poses[self.closing - 1, self.case.target, 2] + reach
        above = self.episode.executed.tcp[: self.closing, 0, 2] > top + FINGER_CLEARANCE
        return int(np.flatnonzero(above).max(initial=1))

    def run(self, change: Change) -> Replay | None:
        """Restore the scene and first state, and track the commands. None if out of reach."""
        commands = self._commands(change)
        if commands is None:
            return None

        self.runs += 1
        if change.target_shift:
            simulation = Simulation(self._moved(change.target_shift), self.catalogue)
        else:
            simulation = self._simulation

        # Until the commands differ, the replay is its source, so it continues from there.
        executed, own = ArmTrack.of(commands), self.episode.executed
        differs = (executed.joints != own.joints).any(1) | (executed.gripper != own.gripper).any(1)
        start = max(int(differs.argmax()) - 1, 0) * (not change.target_shift)
        if not change.target_shift:
            simulation.restore(self.episode, start)

        states = [self.episode.measured.at(frame) for frame in range(start + 1)]
        for command in commands[start + 1 :]:
            simulation.advance(command)
            states.append(simulation.measure())

        case, measured, truth = (
            PickCase.of(simulation.case),
            ArmTrack.of(states),
            simulation.truth(),
        )
        times, tcp = self.episode.times, measured.tcp[:, 0]
        outcome = physical_outcome(case, times, tcp, truth, self.threshold)
        moved = displacement(case, truth)
        return Replay(change, simulation, start, measured, executed, truth, outcome, moved)

    @cached_property
    def _simulation(self) -> Simulation:
        return Simulation(self.case, self.catalogue)

    def _commands(self, change: Change) -> Sequence[ArmState] | None:
        """The source's set-points, with the offset ramped in and then held to the end."""
        scene, own = self.case.scene, self.episode.executed
        kinematics = kinematics_of(scene.engine, scene.rig.gripper)
        steps = max(_RAMP_STEPS, np.linalg.norm(change.offset) / 0.02)
        begin = max(self.clear_frame - steps, 0)
        ramp = np.interp(np.arange(len(self.episode)), (begin, self.clear_frame), (0, 1))
        ramp *= bool(any(change.offset) or change.turn)

        poses = own.tcp[:, 0].copy()
        poses[:, :3] += ramp[:, None] * change.offset
        turns = Rotation.from_rotvec(ramp[:, None] * (0, 0, change.turn))
        poses[:, 3:] = (turns * Rotation.from_quat(poses[:, 3:], scalar_first=True)).as_quat(
            scalar_first=True
        )

        commands, correction = [], np.zeros(own.joints.shape[1])
        for frame, pose in enumerate(poses):
            command = own.at(frame)
            if ramp[frame]:
                joints = kinematics.inverse(pose, command.joints + correction)
                if joints is None:
                    return None
                earlier, correction = correction, joints - command.joints
                if (via := command.via) is not None:
                    between = np.linspace(earlier, correction, len(via) + 2)[1:-1]
                    via = via + np.pad(between, ((0, 0), (0, 1)))
                command = ArmState(joints, kinematics.forward(joints), command.gripper, via)
            if change.gripper is not None and change.gripper[frame] != command.gripper:
                command = _with_opening(command, float(change.gripper[frame]))
            commands.append(command)
        return commands

    def _moved(self, shift: tuple[float, float, float]) -> PickCase:
        objects = list(self.case.scene.objects)
        x, y = objects[self.case.target].position
        moved = {"position": (x + shift[0], y + shift[1])}
        objects[self.case.target] = objects[self.case.target].model_copy(update=moved)
        scene = self.case.scene.model_copy(update={"objects": tuple(objects)})
        return self.case.model_copy(update={"scene": scene})


def _with_opening(command: ArmState, opening: float) -> ArmState:
    if (via := command.via) is not None:
        via = np.column_stack([via[:, :-1], np.full(len(via), opening)])
    return replace(command, gripper=opening, via=via)
