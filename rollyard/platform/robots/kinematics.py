"""Forward and inverse kinematics of the robot alone, with no scene."""

from functools import lru_cache
from itertools import pairwise

import mujoco
import numpy as np

from rollyard.platform.core.observation import ArmState
from rollyard.platform.core.scene import Engine, Gripper, Scene
from rollyard.platform.robots.arm import arm_of
from rollyard.platform.robots.arm_model import Arm, Bases

_DAMPING = 1e-4 * np.eye(6)
_TOLERANCE = 3e-4  # m and rad together
_ITERATIONS = 12
_POSTURE_GAIN = 0.05
_BERTH = 0.01  # m that two arms keep between them
_STRIDE = 0.02  # rad of any joint between two looks at that


class Kinematics:
    def __init__(self, arm: Arm, gripper: Gripper) -> None:
        self.gripper, self.joints = gripper, arm.joints
        self.bases = np.zeros(3)  # [3], or [E, 3] for several arms
        self.home, self.period = arm.home, 1 / arm.rate
        self._model = arm.build(gripper).compile()
        self._data = mujoco.MjData(self._model)
        self._tcp = self._model.body("tcp").id

        self._low, self._high = self._model.jnt_range[: arm.joints].T.copy()
        self._joints = self._data.qpos[: arm.joints]
        self._position, self._quaternion = self._data.xpos[self._tcp], self._data.xquat[self._tcp]
        self._rotation = self._data.xmat[self._tcp].reshape(3, 3)
        self._jacobian = np.zeros((6, self._model.nv))

    def forward(self, joints: np.ndarray) -> np.ndarray:
        """`T_base_tcp` at these joint angles."""
        self._place(joints)
        return np.concatenate([self._position, self._quaternion])

    def inverse(self, T_base_tcp: np.ndarray, seed: np.ndarray) -> np.ndarray | None:
        """Joint angles near `seed` that reach the pose, by damped least squares, or None."""
        joints, error = seed, np.empty(6)
        for iteration in range(_ITERATIONS):
            self._place(joints)
            mujoco.mju_subQuat(error[3:], T_base_tcp[3:], self._quaternion)
            error[3:] = self._rotation @ error[3:]
            error[:3] = T_base_tcp[:3] - self._position
            if error @ error < _TOLERANCE**2:
                return joints

            mujoco.mj_comPos(self._model, self._data)
            mujoco.mj_jacBody(
                self._model, self._data, self._jacobian[:3], self._jacobian[3:], self._tcp
            )
            jacobian = self._jacobian[:, : len(joints)]

            # The spare joint drifts toward home, so the elbow does not wander over an episode.
            posture = (self.home - joints) * (_POSTURE_GAIN if iteration == 0 else 0.0)
            wrench = np.linalg.solve(jacobian @ jacobian.T + _DAMPING, error - jacobian @ posture)
            joints = joints + posture + wrench @ jacobian
            joints = np.minimum(np.maximum(joints, self._low), self._high)
        return None

    def set_point(self, knot: np.ndarray, via: np.ndarray | None = None) -> ArmState:
        """From joints and then openings."""
        joints, openings = knot[: self.joints], knot[self.joints :]
        opening = openings if len(openings) > 1 else float(openings[0])
        return ArmState(joints, self.forward(joints), opening, via)

    def collides(self, knots: np.ndarray) -> bool:
        """Whether a path of joints and openings takes one arm into another."""
        return False

    def _place(self, joints: np.ndarray) -> None:
        self._joints[:] = joints
        mujoco.mj_kinematics(self._model, self._data)


class PairKinematics(Kinematics):
    """Of two arms of one kind. Their joints lie end to end, and poses are `[2, 7]`."""

    def __init__(self, arm: Arm, gripper: Gripper, bases: Bases) -> None:
        super().__init__(arm, gripper)
        self.joints, self.bases = 2 * arm.joints, np.pad(bases, ((0, 0), (0, 1)))
        self._shifts = np.pad(self.bases, ((0, 0), (0, 4)))
        spec = arm.mounted(gripper, bases)
        for geom in spec.geoms:
            geom.margin = _BERTH
        self._both = spec.compile()
        self._posed = mujoco.MjData(self._both)

    def forward(self, joints: np.ndarray) -> np.ndarray:
        return np.array([*map(super().forward, np.split(joints, 2))]) + self._shifts

    def inverse(self, T_base_tcp: np.ndarray, seed: np.ndarray) -> np.ndarray | None:
        left, right = map(super().inverse, T_base_tcp - self._shifts, np.split(seed, 2))
        return None if left is None or right is None else np.append(left, right)

    def collides(self, knots: np.ndarray) -> bool:
        """Arms that are too close already may stay so, or part."""
        least = min(self._gap(knots[0]), _BERTH) - 1e-4
        for start, end in pairwise(knots):
            looks = int(np.abs(end - start).max() / _STRIDE) + 1
            if any(self._gap(each) < least for each in np.linspace(end, start, looks, False)):
                return True
        return False

    def _gap(self, knot: np.ndarray) -> float:
        """Between the arms (m), or infinity if they are well apart."""
        own = self._posed.qpos.reshape(2, -1)
        own[:, :-2], own[:, -2:] = knot[:-2].reshape(2, -1), knot[-2:, None] / 2
        mujoco.mj_kinematics(self._both, self._posed)
        mujoco.mj_collision(self._both, self._posed)
        return float(self._posed.contact.dist.min(initial=np.inf))


def kinematics_in(scene: Scene) -> Kinematics:
    """Of all its arms."""
    if len(scene.rig.bases) == 1:
        return kinematics_of(scene.engine, scene.rig.gripper)
    return _pair(scene.engine, scene.rig.gripper, scene.rig.bases)


@lru_cache(maxsize=16)
def _pair(engine: Engine, gripper: Gripper, bases: Bases) -> Kinematics:
    return PairKinematics(arm_of(engine), gripper, bases)


@lru_cache(maxsize=64)
def kinematics_of(engine: Engine, gripper: Gripper) -> Kinematics:
    return Kinematics(arm_of(engine), gripper)
