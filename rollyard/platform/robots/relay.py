"""Sys0's place for an imported robot. With no model of the arm, it can only keep the time."""

import numpy as np

from rollyard.platform.core.geometry.resample import resample_poses
from rollyard.platform.core.imported import ImportedRobot
from rollyard.platform.core.observation import CONTROL_PERIOD, ArmState
from rollyard.platform.core.policy import Plan, Rejection, Request
from rollyard.platform.formats.control_rate import actions_per_step

_FOREVER = 1e6  # s


def misfit(plan: Plan, robot: ImportedRobot | None) -> str | None:
    """Why this plan is not for this robot, if it is not. None is one of Rollyard's own arms."""
    wanted = robot.body.action if robot else 0
    given = 0 if plan.actions is None else plan.actions.shape[1]
    if given == wanted:
        return None
    if not wanted:
        return "this robot follows waypoints, and takes no Plan.of_actions"
    return f"this robot takes rollyard.Plan.of_actions with rows of {wanted} numbers"


class Relay:
    def __init__(self, robot: ImportedRobot, start: ArmState, time: float = 0.0) -> None:
        assert start.vector is not None
        self._robot, self._start = robot, start
        self.version, self.time = 0, time

        # Each row is an action that holds up to its time, or a pose and opening to reach by then.
        self._times = np.array([time])
        own = start.vector if robot.body.action else np.append(start.tcp, start.gripper)
        self._rows = own[None]
        self.hold(time)

    def set_goal(self, version: int, time: float) -> None:
        if version != self.version:
            self.version = version
            self.hold(time)

    def hold(self, time: float) -> None:
        self._follow(max(time, self.time), np.empty(0), self._rows[:0])

    def submit(self, plan: Plan | None, request: Request) -> Rejection | None:
        if plan is None or request.version != self.version:
            self.hold(request.plan_start)
            return Rejection.VERSION if plan else Rejection.MALFORMED

        if plan.actions is None:
            self._follow(request.plan_start, plan.times, np.column_stack([plan.tcp, plan.gripper]))
        else:
            ends = np.arange(1, len(plan.actions) + 1) / self._robot.fps
            self._follow(request.plan_start, ends, plan.actions)
        return None

    def advance(self, steps: int) -> list[ArmState]:
        ends = np.round(self.time + CONTROL_PERIOD * np.arange(steps + 1), 9)
        self.time, start = float(ends[-1]), self._start
        if self._robot.body.action:
            actions = actions_per_step(self._robot, self._times, self._rows, ends)
            return [ArmState(start.joints, start.tcp, start.gripper, None, x) for x in actions]
        knots = map(self._at, ends[1:])
        return [ArmState(start.joints, x[:7], float(x[7]), None, start.vector) for x in knots]

    def _follow(self, start: float, times: np.ndarray, rows: np.ndarray) -> None:
        """The running plan continues until `start`. After the new one, a delta stops, and
        anything else stays as it is."""
        rows = np.concatenate([self._at(start)[None], rows])
        rest = rows[-1:] * (self._robot.action_meaning != "delta" or not self._robot.body.action)
        running = self._times < start - 1e-9
        self._rows = np.concatenate([self._rows[running], rows, rest])
        self._times = np.concatenate([self._times[running], start + np.r_[0, times, _FOREVER]])

    def _at(self, time: float) -> np.ndarray:
        if self._robot.body.action or len(self._times) == 1:
            return self._rows[self._times.searchsorted(time - 1e-9)]
        pose = resample_poses(self._times, self._rows[:, :7], np.array(time))
        return np.append(pose, np.interp(time, self._times, self._rows[:, 7]))
