"""The physics of one case. It draws nothing."""

import mujoco
import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import Episode, TruthTrack
from rollyard.platform.core.observation import ArmState
from rollyard.platform.robots.arm import arm_of
from rollyard.platform.rollout.events import is_closing
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.physics import TIMESTEP
from rollyard.platform.scenes.scene_model import compile_scene

_INTEGRATION = mujoco.mjtState.mjSTATE_INTEGRATION
_LEAST_GRIP = 0.003  # m: shut fingers that rest on an object both touch it, and hold nothing


class Simulation:
    """Steps a case one set-point at a time, and keeps the truth of every frame."""

    def __init__(self, case: SceneCase, catalogue: Catalogue) -> None:
        self.case, self.catalogue = case, catalogue
        self.model = model = compile_scene(case.scene, catalogue)
        self.data = mujoco.MjData(model)
        self._joints, self._period = arm_of(case.scene.engine).joints, case.period
        self._finger_joints = slice(self._joints, self._joints + 2)

        self._tcp = model.body("tcp").id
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
        self._lag = (
            model.actuator_biasprm[: self._joints, 2] / model.actuator_biasprm[: self._joints, 1]
        )
        self.restart()

    def restart(self) -> None:
        """Go to the case's first frame."""
        scene, data = self.case.scene, self.data
        mujoco.mj_resetData(self.model, data)
        data.qpos[: self._joints] = data.act[:] = scene.start_joints
        data.qpos[self._finger_joints] = data.ctrl[self._joints] = scene.rig.gripper.stroke / 2

        self.frame = 0
        self.collisions = 0
        self._has_closed = self._colliding = False
        self._history: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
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
        earlier = (truth.object_poses, truth.held, truth.integration_state)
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
            joints = knot[: self._joints]

        self.commanded = target
        self.end_frame()

    def drive(self, joints: np.ndarray, knot: np.ndarray, pieces: int) -> None:
        """From the set-point `joints` to `knot`, in one of so many pieces of a control period."""
        rate = (knot[: self._joints] - joints) * pieces / self._period
        self.data.act[:] = joints + self._lag * rate
        self.data.ctrl[: self._joints], self.data.ctrl[self._joints] = rate, knot[self._joints] / 2
        mujoco.mj_step(self.model, self.data, round(self._period / TIMESTEP) // pieces)

    def end_frame(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Record the present as the next frame, and give its row of the truth."""
        self.frame += 1
        self._finish_frame()
        return self._history[-1]

    def measure(self) -> ArmState:
        data = self.data
        tcp = np.concatenate([data.xpos[self._tcp], data.xquat[self._tcp]])
        return ArmState(
            data.qpos[: self._joints].copy(), tcp, float(data.qpos[self._finger_joints].sum())
        )

    @property
    def object_poses(self) -> np.ndarray:
        return self._history[-1][0]

    @property
    def held(self) -> np.ndarray:
        return self._history[-1][1]

    @property
    def rest_heights(self) -> np.ndarray:
        return self._history[0][0][:, 2]

    def truth(self) -> TruthTrack:
        """From the first frame to now."""
        return TruthTrack(*(np.array(track) for track in zip(*self._history, strict=True)))

    def _stage_disturbances(self, target: ArmState) -> None:
        closing = is_closing(self.case.scene.rig.gripper.stroke, target.gripper)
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
        apart = self.data.qpos[self._finger_joints].sum() > _LEAST_GRIP
        held = [
            apart and all((f, body) in pairs or (body, f) in pairs for f in self._fingers)
            for body in self.object_bodies
        ]

        others = self._surroundings
        meant = {self.object_bodies[each] for each in self.case.goal_at(self.time).referents}
        colliding = any(
            (a in others) != (b in others) and meant.isdisjoint((a, b)) for a, b in pairs
        )
        self.collisions += colliding and not self._colliding
        self._colliding = colliding

        state = np.empty(self._state_size)
        mujoco.mj_getState(self.model, self.data, state, _INTEGRATION)
        poses = self.data.qpos[self._addresses]
        for index in np.flatnonzero(~self._loose):
            body = self.object_bodies[index]
            poses[index] = *self.data.xpos[body], *self.data.xquat[body]
        self._history.append((poses, np.array(held), state))
