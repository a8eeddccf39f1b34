"""Forward and inverse kinematics of the arm alone, with no scene."""

from functools import lru_cache

import mujoco
import numpy as np

from rollyard.platform.core.scene import Engine, Gripper
from rollyard.platform.robots.arm import arm_of
from rollyard.platform.robots.arm_model import Arm

_DAMPING = 1e-4 * np.eye(6)
_TOLERANCE = 3e-4  # m and rad together
_ITERATIONS = 12
_POSTURE_GAIN = 0.05


class Kinematics:
    def __init__(self, arm: Arm, gripper: Gripper) -> None:
        self.gripper = gripper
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

    def _place(self, joints: np.ndarray) -> None:
        self._joints[:] = joints
        mujoco.mj_kinematics(self._model, self._data)


@lru_cache(maxsize=64)
def kinematics_of(engine: Engine, gripper: Gripper) -> Kinematics:
    return Kinematics(arm_of(engine), gripper)
