"""What turns a policy's plans into a world's commands, for each kind of embodiment."""

import math
from collections import deque
from typing import Protocol

import numpy as np

from rollyard.platform.core.case import Case, SceneCase
from rollyard.platform.core.embodiment import Embodiment
from rollyard.platform.core.geometry.resample import actions_per_step, resample_poses
from rollyard.platform.core.observation import ArmState, Observation
from rollyard.platform.core.policy import WAYPOINT_SIZE, Plan, Rejection, Request
from rollyard.platform.robots.kinematics import kinematics_in
from rollyard.platform.robots.sys0 import Sys0
from rollyard.platform.robots.sys0_config import Sys0Config

_FOREVER = 1e6  # s


class Executor(Protocol):
    """Serves one rollout."""

    version: int
    time: float

    def set_goal(self, version: int, time: float) -> None:
        """A new version voids the running plan, and any made for an earlier instruction."""

    def hold(self, time: float) -> None:
        """Follow the running plan until `time`, and stay there."""

    def submit(self, plan: Plan | None, request: Request) -> Rejection | None:
        """Follow `plan` from the request's `plan_start`, or hold and say why not."""

    def round_steps(self) -> int:
        """How many steps to take before the policy is asked again."""

    def advance(self, steps: int) -> list[ArmState]: ...


def executor_of(case: Case, first: Observation, config: Sys0Config) -> Executor:
    if isinstance(case, SceneCase):
        return Sys0(config, kinematics_in(case.scene), first.commanded, first.time)
    if case.embodiment.action_size and not case.step_rate:
        return Passthrough(case, first)
    return Relay(case, first, config.replan_steps)


def fitted(plan: Plan, robot: Embodiment) -> Plan:
    """The plan in the form that this robot takes. Raises ValueError if it is for another."""
    wanted, given = robot.action_size, 0 if plan.actions is None else plan.actions.shape[1]
    if given == wanted and (wanted or plan.hands == robot.hands):
        return plan
    if wanted:
        raise ValueError(f"this robot takes rollyard.Plan.of_actions with rows of {wanted} numbers")
    if plan.actions is None or given != WAYPOINT_SIZE * robot.hands:
        hands = f" for each of its {robot.hands} hands" if robot.hands > 1 else ""
        raise ValueError(
            f"this robot follows waypoints{hands}, or rows of a pose and an opening{hands}: "
            f"{WAYPOINT_SIZE * robot.hands} numbers"
        )

    rows = plan.actions.astype(float)
    waypoints = Plan.of_rows(np.arange(1, len(rows) + 1) / robot.rate, rows)
    if flaw := waypoints.flaw():
        raise ValueError(flaw)
    return waypoints


class Passthrough:
    """For a robot with a controller of its own, which gets every action of a plan unchanged."""

    def __init__(self, case: Case, first: Observation) -> None:
        assert first.commanded.vector is not None
        self._start, self._last = first.commanded, first.commanded.vector
        self._period, self._limit = case.period, case.time_limit
        self._stays = ~case.embodiment.action_is("delta")
        self._queue: deque[np.ndarray] = deque()
        self.version, self.time = 0, first.time

    def set_goal(self, version: int, time: float) -> None:
        self.version = version

    def hold(self, time: float) -> None:
        self._queue.clear()

    def submit(self, plan: Plan | None, request: Request) -> Rejection | None:
        if plan is None or plan.actions is None:
            return Rejection.MALFORMED
        if request.version != self.version:
            return Rejection.VERSION
        self._queue = deque([self._rest()] * self._steps_to(request.plan_start))
        self._queue.extend(plan.actions)
        return None

    def round_steps(self) -> int:
        return max(min(len(self._queue), self._steps_to(self._limit)), 1)

    def advance(self, steps: int) -> list[ArmState]:
        start, motion = self._start, []
        for _ in range(steps):
            self._last = self._queue.popleft() if self._queue else self._rest()
            motion.append(ArmState(start.joints, start.tcp, start.gripper, None, self._last))
        self.time += steps * self._period
        return motion

    def _rest(self) -> np.ndarray:
        """A delta stops, and anything else stays as it is."""
        return self._last * self._stays

    def _steps_to(self, time: float) -> int:
        return math.ceil((time - self.time) / self._period - 1e-3)


class Relay:
    """For a world that steps at a rate of its own. With no model of the arm, it only keeps time."""

    def __init__(self, case: Case, first: Observation, replan_steps: int) -> None:
        self._robot, self._period, self._replan_steps = case.embodiment, case.period, replan_steps
        self._start = start = first.commanded
        self.version, self.time = 0, first.time

        # Each row is an action that holds up to its time, or a pose and opening to reach by then.
        self._times = np.array([first.time])
        own = start.vector if self._robot.action_size else np.append(start.tcp, start.gripper)
        assert own is not None
        self._rows = own[None]
        self.hold(first.time)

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
            self._follow(request.plan_start, plan.times, plan.rows)
        else:
            ends = np.arange(1, len(plan.actions) + 1) / self._robot.rate
            self._follow(request.plan_start, ends, plan.actions)
        return None

    def round_steps(self) -> int:
        return self._replan_steps

    def advance(self, steps: int) -> list[ArmState]:
        ends = np.round(self.time + self._period * np.arange(steps + 1), 9)
        self.time, start = float(ends[-1]), self._start
        if self._robot.action_size:
            is_absolute = self._robot.action_is("absolute")
            actions = actions_per_step(is_absolute, self._times, self._rows, ends)
            return [ArmState(start.joints, start.tcp, start.gripper, None, x) for x in actions]
        knots = map(self._at, ends[1:])
        return [ArmState(start.joints, x[:7], float(x[7]), None, start.vector) for x in knots]

    def _follow(self, start: float, times: np.ndarray, rows: np.ndarray) -> None:
        """The running plan continues until `start`. After the new one, a delta stops, and
        anything else stays as it is."""
        rows = np.concatenate([self._at(start)[None], rows])
        rest = rows[-1:]
        if self._robot.action_size:
            rest = np.where(self._robot.action_is("delta"), 0, rest)
        running = self._times < start - 1e-9
        self._rows = np.concatenate([self._rows[running], rows, rest])
        self._times = np.concatenate([self._times[running], start + np.r_[0, times, _FOREVER]])

    def _at(self, time: float) -> np.ndarray:
        if self._robot.action_size or len(self._times) == 1:
            return self._rows[self._times.searchsorted(time - 1e-9)]
        pose = resample_poses(self._times, self._rows[:, :7], np.array(time))
        return np.append(pose, np.interp(time, self._times, self._rows[:, 7]))
