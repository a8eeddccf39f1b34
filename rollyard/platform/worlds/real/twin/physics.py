"""The twin's arm: MuJoCo, led by a motion generator like the one inside a Flexiv controller."""

import math

import mujoco
import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.robots.kinematics import Kinematics
from rollyard.platform.robots.rizon import CONTROL_PERIOD, JOINTS, RIZON
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.worlds.mujoco.simulation import Simulation

_PIECES = 5
STEP = CONTROL_PERIOD / _PIECES  # s
_BRAKING = (2.0, 10.0)  # m/s², rad/s²
_STIFFER = 10  # than the simulator's servos, which sway for a second after a sudden stop
_STILL = 0.005  # m/s


class ArmPhysics:
    def __init__(self, case: SceneCase, catalogue: Catalogue) -> None:
        self.simulation = Simulation(case, catalogue)
        self._kinematics = Kinematics(RIZON, case.scene.rig.gripper)
        self.state = self.simulation.measure()
        self.velocity, self.force = np.zeros(3), np.zeros(3)  # of the TCP, and on it

        self.target: np.ndarray | None = None  # without one, the arm brakes
        self.speeds, self.accelerations = (0.0, 0.0), _BRAKING  # along a line, and turning
        self.contact_force = np.full(3, np.inf)
        self.push = np.zeros(3)  # N, from outside
        self.out_of_reach = False
        self.opening = self._fingers = self.state.gripper  # the goal, and the servo's set-point
        self.finger_speed, self.fingers_moving = 0.0, False

        self._joints, self._reference = self.state.joints, self.state.tcp
        self._twist = np.zeros((2, 3))
        model = self.simulation.model
        model.actuator_gainprm[:JOINTS] *= _STIFFER
        model.actuator_biasprm[:JOINTS] *= _STIFFER
        self._hand = model.body("tcp").id
        self._hand_bodies = [self._hand, *model.jnt_bodyid[JOINTS : JOINTS + 2]]

    @property
    def still(self) -> bool:
        return not self._twist.any() and math.hypot(*self.velocity) < _STILL

    def step(self) -> None:
        joints, self._joints = self._joints, self._next_joints()
        reach = self.finger_speed * STEP
        self._fingers += min(max(self.opening - self._fingers, -reach), reach)

        model, data = self.simulation.model, self.simulation.data
        data.xfrc_applied[self._hand, :3] = self.push
        self.simulation.drive(joints, np.append(self._joints, self._fingers), _PIECES)
        mujoco.mj_rnePostConstraint(model, data)
        self.force = data.cfrc_ext[self._hand_bodies, 3:].sum(axis=0)
        mujoco.mj_kinematics(model, data)

        before, self.state = self.state, self.simulation.measure()
        self.velocity = (self.state.tcp[:3] - before.tcp[:3]) / STEP
        self.fingers_moving = abs(self.state.gripper - before.gripper) > _STILL * STEP

    def hold_fingers(self) -> None:
        self.opening = self._fingers = self.state.gripper

    def _next_joints(self) -> np.ndarray:
        if self.target is None and not self._twist.any():
            return self._joints

        errors, accelerations = np.zeros((2, 3)), _BRAKING
        if self.target is not None:
            accelerations, turn = self.accelerations, np.empty(3)
            mujoco.mju_subQuat(turn, self.target[3:], self._reference[3:])
            errors[:] = self.target[:3] - self._reference[:3], turn
        for row, twist in enumerate(self._twist):
            twist += _change(twist, errors[row], self.speeds[row], accelerations[row])

        # Against a contact at its limit, the arm presses no further.
        blocked = (np.abs(self.force) > self.contact_force) & (self._twist[0] * self.force < 0)
        self._twist[0, blocked] = 0

        pose = self._reference + np.append(STEP * self._twist[0], np.zeros(4))
        mujoco.mju_quatIntegrate(pose[3:], self._twist[1], STEP)
        if (joints := self._kinematics.inverse(pose, self._joints)) is None:
            self.out_of_reach, self._twist[:] = True, 0
            return self._joints
        self._reference = pose
        return joints


def _change(
    velocity: np.ndarray, error: np.ndarray, speed: float, acceleration: float
) -> np.ndarray:
    """Toward the greatest velocity from which it can still come to rest at the goal."""
    distance = math.hypot(*error)
    fastest = min(speed, math.sqrt(acceleration * distance), distance / (2 * STEP))
    change = (error * fastest / distance if distance > 1e-6 else 0) - velocity
    size = math.hypot(*change)
    return change if size <= acceleration * STEP else change * acceleration * STEP / size
