"""What Sys1 answers."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import RigidTransform, Rotation

from rollyard.models.sys1.hand_frame import tilted
from rollyard.models.sys1.request import Candidate
from rollyard.platform.core.policy import Plan, Status


@dataclass(frozen=True, slots=True)
class Answer:
    index: int
    candidate: Candidate
    probabilities: np.ndarray  # [C], in the candidates' order


@dataclass(frozen=True, slots=True)
class Sys1Reply:
    status: Status
    phase: str | None
    target_ref: int | None  # an index into the request's `targets`
    answers: tuple[Answer, ...]  # one for each question
    mode_probabilities: np.ndarray  # [K]
    trajectory: np.ndarray  # [K, E, H, 7]: x, y, z, cos and sin of yaw, opening, time
    tilt: np.ndarray  # [K, E, H, 2]: x and y of the rotation vector from straight down (rad)
    valid_mask: np.ndarray  # bool [K, E, H]

    plan_id: str
    request_version: int
    observed_at: float
    plan_start: float
    tcp: str = "tcp"  # the point that the trajectory moves
    frame: str = "base"
    own_plan: Plan | None = None  # for a ChannelBlock, in place of the trajectory

    @property
    def plan(self) -> Plan | None:
        """The likeliest mode, whole, if there is a path to execute."""
        if self.own_plan:
            return self.own_plan
        mode = self.mode_probabilities.argmax()
        if not self.valid_mask[mode].any():
            return None
        path, tilt = (x[mode, 0][self.valid_mask[mode, 0]] for x in (self.trajectory, self.tilt))
        yaws = np.unwrap(np.arctan2(path[:, 4], path[:, 3]))
        plan = Plan.top_down(path[:, :3], yaws, path[:, 5])
        return replace(plan, tcp=tilted(plan.tcp, tilt))

    def flange_poses(self, T_flange_tcp: ArrayLike) -> np.ndarray:
        """The plan as `T_base_flange` `[H, 7]`, or no rows without one."""
        if not (plan := self.plan):
            return np.empty((0, 7))
        flange = _transform(plan.tcp) * _transform(np.asarray(T_flange_tcp, float)).inv()
        return np.hstack([flange.translation, flange.rotation.as_quat(scalar_first=True)])


def _transform(pose: np.ndarray) -> RigidTransform:
    rotation = Rotation.from_quat(pose[..., 3:], scalar_first=True)
    return RigidTransform.from_components(pose[..., :3], rotation)
