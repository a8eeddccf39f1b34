"""Sys0: checks plans and turns them into set-points, the same way for every policy and world.

It knows the arms, the table plane and the workspace. It never sees an object and never repairs
a policy's aim.
"""

import numpy as np

from rollyard.platform.core.geometry.pose import angle_between
from rollyard.platform.core.observation import ArmState
from rollyard.platform.core.policy import Plan, Rejection, Request
from rollyard.platform.core.scene import FINGER_TIP
from rollyard.platform.robots.arm_model import FINGER_THICKNESS
from rollyard.platform.robots.kinematics import Kinematics
from rollyard.platform.robots.sys0_config import Sys0Config

_TABLE_ALLOWANCE = 0.003  # m: a brush that the arm's compliance takes up

type _Breach = tuple[Rejection, str]


class Sys0:
    """The executor of one rollout."""

    def __init__(
        self, config: Sys0Config, kinematics: Kinematics, start: ArmState, time: float = 0.0
    ) -> None:
        self._config = config
        self._kinematics = kinematics
        self.version = 0
        self.time = time
        self.breach = ""  # the limit that the last rejected plan broke, and by how much

        # The path being followed: times [K], and joints with the grippers' openings [K, J + E].
        self._times = np.array([time])
        self._knots = start.knot[None]

    def set_goal(self, version: int, time: float) -> None:
        """A new version voids the running plan, and any made for an earlier instruction."""
        if version != self.version:
            self.version = version
            self.hold(time)

    def hold(self, time: float) -> None:
        """Follow the running plan until `time`, and stay there."""
        time = max(time, self.time)
        self._splice(np.array([time]), self._at(time)[None])

    def submit(self, plan: Plan | None, request: Request) -> Rejection | None:
        """Follow `plan` from the request's `plan_start`, or hold and say why not."""
        rejection, self.breach = self._accept(plan, request) or (None, "")
        if rejection:
            self.hold(min(request.plan_start, request.observation.time + self._config.max_age))
        return rejection

    def round_steps(self) -> int:
        return self._config.replan_steps

    def advance(self, steps: int) -> list[ArmState]:
        """The next set-points. Past the end of its plan the arm holds."""
        rate, period, motion = self._config.control_rate, self._kinematics.period, []
        for _ in range(steps):
            via = [self._at(self.time + k / rate) for k in range(1, round(rate * period))]
            self.time = round(self.time + period, 9)
            knot = self._at(self.time)
            motion.append(self._kinematics.set_point(knot, np.array(via) if via else None))
        return motion

    def _accept(self, plan: Plan | None, request: Request) -> _Breach | None:
        if plan is None or plan.flaw():
            return Rejection.MALFORMED, plan.flaw() or "" if plan else "there is no plan"
        if request.version != self.version:
            return Rejection.VERSION, "the instruction changed before the plan began"
        age, config = request.plan_start - request.observation.time, self._config
        if age > config.max_age + 1e-9:
            return Rejection.AGE, f"it began {age:.2f} s late, and max_age is {config.max_age:g}"

        # The running plan continues through the delay, and the new one takes over from there.
        knots, count = [self._at(request.plan_start)], self._kinematics.joints
        start = self._kinematics.forward(knots[0][:count])
        drifts = (start - request.observation.state.tcp)[..., :3]
        if (square := (drifts**2).sum(axis=-1).max()) > config.max_drift**2:
            far = f"the hand was {square**0.5:.3f} m from its set-point"
            return Rejection.DRIFT, f"{far}, and max_drift is {config.max_drift:g}"
        if rejection := self._check_path(plan, start):
            return rejection

        for pose, opening in zip(plan.tcp, plan.gripper, strict=True):
            joints = self._kinematics.inverse(pose, knots[-1][:count])
            if joints is None:
                place = np.round(pose[..., :3], 3).tolist()
                return Rejection.IK, f"no joint angles give waypoint {len(knots)}, at {place}"
            knots.append(np.append(joints, opening))
        if self._kinematics.collides(path := np.array(knots)):
            return Rejection.COLLISION, "the arms would touch each other"

        self._splice(request.plan_start + np.append(0, plan.times), path)
        return None

    def _splice(self, times: np.ndarray, knots: np.ndarray) -> None:
        running = self._times < times[0]
        self._knots = np.concatenate([self._knots[running], knots])
        self._times = np.concatenate([self._times[running], times])

    def _check_path(self, plan: Plan, start: np.ndarray) -> _Breach | None:
        config, gripper = self._config, self._kinematics.gripper
        positions = plan.tcp[..., :3] - self._kinematics.bases
        outside = (positions < config.workspace_low) | (positions > config.workspace_high)
        if outside.any():
            inside = positions.clip(config.workspace_low, config.workspace_high)
            excess = np.abs(positions - inside).reshape(-1, 3).max(axis=0)
            far = f"{excess.max():.3f} m outside the workspace, along {'xyz'[excess.argmax()]}"
            return Rejection.RANGE, f"a waypoint lies {far}"
        if (least := plan.gripper.min()) < 0 or plan.gripper.max() > gripper.stroke + 1e-6:
            asked = f"it asks for an opening of {least if least < 0 else plan.gripper.max():.3f} m"
            return Rejection.RANGE, f"{asked}, and the hand has 0 to {gripper.stroke:g}"

        before = np.concatenate([start[None], plan.tcp[:-1]])
        durations = np.diff(plan.times, prepend=0.0)
        distances = np.linalg.norm((plan.tcp - before)[..., :3], axis=-1).T
        if (distances > config.max_speed * durations).any():
            speed = f"the hand would move at {(distances / durations).max():.2f} m/s"
            return Rejection.CONTINUITY, f"{speed}, and max_speed is {config.max_speed:g}"
        if (config.max_turn_rate * durations < (turns := angle_between(plan.tcp, before).T)).any():
            rate = f"the hand would turn at {(turns / durations).max():.1f} rad/s"
            return Rejection.CONTINUITY, f"{rate}, and max_turn_rate is {config.max_turn_rate:g}"

        # The lowest points of a finger and of the palm, from the heights of the TCP's three axes.
        w, x, y, z = plan.tcp.T[3:]
        across, along, out = 2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)
        finger = (
            out * FINGER_TIP
            - np.abs(along) * (plan.gripper.T / 2 + FINGER_THICKNESS)
            - np.abs(across) * gripper.finger_width / 2
        )
        palm = (
            out * (FINGER_TIP - gripper.finger_length)
            - np.hypot(across, along) * gripper.hand_radius
        )
        lowest = positions.T[2] + np.minimum(finger, palm)
        if lowest.min() < -_TABLE_ALLOWANCE:
            return Rejection.COLLISION, f"the hand would go {-lowest.min():.3f} m into the table"
        return None

    def _at(self, time: float) -> np.ndarray:
        after = int(self._times.searchsorted(time, side="right"))
        if after == len(self._times):
            return self._knots[-1]

        before = after - 1
        share = (time - self._times[before]) / (self._times[after] - self._times[before])
        return self._knots[before] + share * (self._knots[after] - self._knots[before])
