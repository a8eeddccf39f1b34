"""The physics of one case. It draws nothing."""

import mujoco
import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import Episode, TruthTrack
from rollyard.platform.core.observation import ArmState
from rollyard.platform.robots.arm import arm_of
from rollyard.platform.robots.arm_model import prefixes_of
from rollyard.platform.rollout.events import is_closing
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.physics import TIMESTEP
from rollyard.platform.scenes.scene_model import compile_scene

_INTEGRATION = mujoco.mjtState.mjSTATE_INTEGRATION
_FASTEST = 4.0  # m/s, well above that of a fall from the hand
_LEAST_GRIP = 0.003  # m: shut fingers that rest on an object both touch it, and hold nothing


class Simulation:
    """Steps a case one set-point at a time, and keeps the truth of every frame."""

    def __init__(self, case: SceneCase, catalogue: Catalogue) -> None:
        self.case, self.catalogue = case, catalogue
        self.model = model = compile_scene(case.scene, catalogue)
        self.data = mujoco.MjData(model)
        self._period, prefixes = case.period, prefixes_of(case.scene.rig.bases)

        # Each arm has its joints and two fingers, and a servo for each joint and one for both.
        joints, arms = arm_of(case.scene.engine).joints, len(prefixes)
        places = np.arange(arms * (joints + 2)).reshape(arms, -1)
        self._joints, self._finger_joints = places[:, :-2].ravel(), places[:, -2:]
        servos = np.arange(arms * (joints + 1)).reshape(arms, -1)
        self._servos, self._grips = servos[:, :-1].ravel(), servos[:, -1]
        self._tcps = np.array([model.body(f"{prefix}tcp").id for prefix in prefixes])

        self.object_bodies = [model.body(f"object{i}").id for i in range(len(case.scene.objects))]
        # Where a loose object's pose lies in `qpos`. Any other is fixed or slides.
        self._loose = np.array([each.is_loose for each in case.scene.objects])
        first = model.jnt_qposadr[model.body_jntadr[self.object_bodies][self._loose]]
        self._addresses = np.zeros((len(self._loose), 7), int)
        self._addresses[self._loose] = first[:, None] + np.arange(7)
        owners = model.body_weldid.copy()
        owners[self.object_bodies] = self.object_bodies
        self._geom_bodies = owners[model.geom_bodyid].tolist()
        self._fingers = model.jnt_bodyid[self._finger_joints].tolist()
        self._surroundings = {0, *self.object_bodies}
        self._state_size = mujoco.mj_stateSize(model, _INTEGRATION)

        # A servo trails a moving set-point by kv / kp seconds, so commands lead by as much.
        gains = model.actuator_biasprm[self._servos]
        self._lag = gains[:, 2] / gains[:, 1]
        self.restart()

    def restart(self) -> None:
        """Go to the case's first frame."""
        scene, data = self.case.scene, self.data
        mujoco.mj_resetData(self.model, data)
        data.qpos[self._joints] = data.act[:] = scene.start_joints
        data.qpos[self._finger_joints] = data.ctrl[self._grips] = scene.rig.gripper.stroke / 2

        self.frame = 0
        self.collisions = 0
        self._has_closed = self._colliding = False
        self._history: list[tuple[np.ndarray, ...]] = []  # rows of a TruthTrack
        self._finish_frame()
        self.commanded = self.measure()

    def restore(self, episode: Episode, frame: int) -> None:
        """Go to a frame of an episode of this scene. What follows is exactly what followed."""
        truth = episode.truth
        assert truth is not None
        mujoco.mj_setState(self.model, self.data, truth.integration_state[frame], _INTEGRATION)

        self.frame = frame
        self.commanded = episode.executed.at(frame)
        commands = episode.executed.gripper[: frame + 1]
        self._has_closed = bool(is_closing(self.case.scene.rig.gripper.stroke, commands).any())
        earlier = [truth.object_poses, truth.held, truth.integration_state]
        earlier += [] if truth.held_by is None else [truth.held_by]
        self._history = list(zip(*(track[:frame] for track in earlier), strict=True))
        self._finish_frame()

    def show(self, integration_state: np.ndarray) -> None:
        """Pose the model for drawing, without touching what has been recorded."""
        mujoco.mj_setState(self.model, self.data, integration_state, _INTEGRATION)
        mujoco.mj_kinematics(self.model, self.data)

    @property
    def time(self) -> float:
        return round(self.frame * self._period, 9)

    def advance(self, target: ArmState) -> None:
        """Move from the last set-point to this one over one control period."""
        self._stage_disturbances(target)

        knots = [*(() if target.via is None else target.via), target.knot]
        joints = self.commanded.joints
        for knot in knots:
            self.drive(joints, knot, len(knots))
            joints = knot[: len(joints)]

        self.commanded = target
        self.end_frame()

    def drive(self, joints: np.ndarray, knot: np.ndarray, pieces: int) -> None:
        """From the set-point `joints` to `knot`, in one of so many pieces of a control period."""
        rate = (knot[: len(joints)] - joints) * pieces / self._period
        self.data.act[:] = joints + self._lag * rate
        self.data.ctrl[self._servos], self.data.ctrl[self._grips] = rate, knot[len(joints) :] / 2
        mujoco.mj_step(self.model, self.data, round(self._period / TIMESTEP) // pieces)

    def end_frame(self) -> tuple[np.ndarray, ...]:
        """Record the present as the next frame, and give its row of the truth."""
        self.frame += 1
        self._finish_frame()
        return self._history[-1]

    def measure(self) -> ArmState:
        data = self.data
        tcp = np.concatenate([data.xpos[self._tcps], data.xquat[self._tcps]], axis=1)
        joints, openings = data.qpos[self._joints], data.qpos[self._finger_joints].sum(axis=1)
        if len(tcp) > 1:
            return ArmState(joints, tcp, openings)
        return ArmState(joints, tcp[0], float(openings[0]))

    @property
    def object_poses(self) -> np.ndarray:
        return self._history[-1][0]

    @property
    def held(self) -> np.ndarray:
        return self._history[-1][1]

    @property
    def held_by(self) -> np.ndarray | None:
        return self._history[-1][3] if len(self._tcps) > 1 else None

    @property
    def rest_heights(self) -> np.ndarray:
        return self._history[0][0][:, 2]

    def truth(self) -> TruthTrack:
        """From the first frame to now."""
        return TruthTrack(*(np.array(track) for track in zip(*self._history, strict=True)))

    def _stage_disturbances(self, target: ArmState) -> None:
        if not self.case.disturbances:
            return
        closing = bool(np.any(is_closing(self.case.scene.rig.gripper.stroke, target.gripper)))
        first_closing = closing and not self._has_closed
        self._has_closed |= closing

        for staged in self.case.disturbances:
            due = (
                staged.kind == "object_moves"
                and 0 <= (staged.time - self.time) / self._period - 0.5 < 1
            )
            if due or (staged.kind == "empty_grasp" and first_closing):
                # Someone moves the object on the table; they cannot take it out of the hand.
                index = self.case.goals[0].referents[0]
                if self._loose[index] and not self.held[index]:
                    self.data.qpos[self._addresses[index, :3]] += staged.offset

    def _finish_frame(self) -> None:
        # mj_step leaves poses and contacts one substep behind the state.
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_collision(self.model, self.data)

        bodies = self._geom_bodies
        pairs = {(bodies[one], bodies[two]) for one, two in self.data.contact.geom.tolist()}
        openings = self.data.qpos[self._finger_joints].sum(axis=1).tolist()
        held = np.array(
            [
                [
                    opening > _LEAST_GRIP
                    and all((f, body) in pairs or (body, f) in pairs for f in fingers)
                    for body in self.object_bodies
                ]
                for fingers, opening in zip(self._fingers, openings, strict=True)
            ]
        )

        others = self._surroundings
        meant = {self.object_bodies[each] for each in self.case.goal_at(self.time).referents}
        colliding = any(
            (a in others) != (b in others) and meant.isdisjoint((a, b)) for a, b in pairs
        )
        if len(held) > 1:  # no arm touches itself, so two parts of the robot are of two arms
            colliding |= any(others.isdisjoint(pair) for pair in pairs)
        self.collisions += colliding and not self._colliding
        self._colliding = colliding

        state = np.empty(self._state_size)
        mujoco.mj_getState(self.model, self.data, state, _INTEGRATION)
        poses = self.data.qpos[self._addresses]
        for index in np.flatnonzero(~self._loose):
            body = self.object_bodies[index]
            poses[index] = *self.data.xpos[body], *self.data.xquat[body]
        self._history.append(
            (poses, held.any(axis=0), state, held) if len(held) > 1 else (poses, held[0], state)
        )


def is_plausible(truth: TruthTrack) -> bool:
    """False if a jammed object was shot out, or if MuJoCo gave up and reset its clock."""
    strides = np.linalg.norm(np.diff(truth.object_poses[..., :3], axis=0), axis=-1)
    speeds = strides.max(axis=1) / np.diff(truth.integration_state[:, 0])
    return bool(((speeds >= 0) & (speeds < _FASTEST)).all())
