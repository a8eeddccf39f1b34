"""The scripted teacher. It keeps no memory of its own, so it can take over from any state."""

import math

import numpy as np

from rollyard.platform.core.geometry.pose import yaw_of
from rollyard.platform.core.policy import HORIZON, WAYPOINT_SPACING, Decision, Plan, Request, Status
from rollyard.platform.core.task import Truth
from rollyard.platform.robots.arm_model import FINGER_TIP
from rollyard.platform.rollout.events import is_closing
from rollyard.platform.scenes.objects.grasp import Grasp, choose_grasp
from rollyard.platform.tasks.pick.case import SIDES, KeepOut, Phase, PickCase, PickGoal

ALIGNED_DISTANCE = 0.008  # m, across the table
ALIGNED_TURN = 0.12  # rad

_SPEED, _DESCENT, _TURN_RATE = 0.17, 0.1, 1.3  # m/s, m/s, rad/s
_HOVER_GAP = 0.035  # m between the fingertips and the tallest object, in transit
_LIFT_MARGIN = 0.05  # m above the height that the task asks for
_SIDE_DISTANCE = 0.07  # m from the target at which an approach from one side begins
_ZONE_BERTH = 0.028  # m kept outside a keep-out zone
_MAX_YAW = 2.2  # rad, short of where the last joint runs out
_REACH_LOW, _REACH_HIGH = (0.3, -0.33), (0.76, 0.33)

type _Point = tuple[float, float, float]


def grasp_of(truth: Truth, target: int, yaw: float) -> Grasp:
    scene = truth.case.scene
    scale, pose = scene.objects[target].scale, truth.object_poses[target]
    return choose_grasp(truth.assets[target], scale, pose, scene.rig.gripper, yaw)


def decide(request: Request, truth: Truth) -> Decision:
    now, case = request.observation, PickCase.of(truth.case)
    if now.views and not any(view.any() for view in now.views.values()):
        return Decision(Status.OBSERVE)

    goal = case.goals[request.version]
    x, y, z = now.commanded.tcp[:3].tolist()
    yaw = float(yaw_of(now.commanded.tcp))
    closing = is_closing(case.scene.rig.gripper.stroke, now.commanded.gripper)
    delay = request.plan_start - now.time

    if closing and truth.held[goal.target]:
        rise = truth.object_poses[goal.target, 2] - truth.rest_heights[goal.target]
        remaining = max(case.lift_height + _LIFT_MARGIN - rise, 0)
        if remaining < 0.01:
            return Decision(Status.COMPLETE, phase=Phase.VERIFY)
        heights = z + np.minimum(_DESCENT * WAYPOINT_SPACING * np.arange(1, HORIZON + 1), remaining)
        plan = Plan.top_down([(x, y, height) for height in heights], yaw, 0.0)
        return Decision(Status.EXECUTE, plan, Phase.LIFT)

    grasp = grasp_of(truth, goal.target, yaw)
    if ((grasp.position[:2] < _REACH_LOW) | (grasp.position[:2] > _REACH_HIGH)).any():
        return Decision(Status.ESCALATE)

    route = _Route(truth, goal, grasp)
    near = math.dist((x, y, z), grasp.position) < 0.015
    jammed = (
        bool(request.history) and abs(request.history[-1].state.gripper - now.state.gripper) < 1e-3
    )
    if closing and near and not jammed and now.state.gripper > 0.6 * grasp.width:
        return Decision(Status.EXECUTE, Plan.top_down([(x, y, z)] * HORIZON, yaw, 0.0), Phase.CLOSE)

    # Fingers that are not yet open again must not come down on the object.
    blocked = closing or now.state.gripper < min(grasp.width + 0.012, route.open - 0.004)
    phase, plan = route.plan((x, y, z), yaw, delay, blocked)
    return Decision(Status.EXECUTE, plan, Phase.RECOVER if blocked else phase)


class _Route:
    """The way from anywhere to a grasp: up, across, down, close."""

    def __init__(self, truth: Truth, goal: PickGoal, grasp: Grasp) -> None:
        scene = truth.case.scene
        tops = [
            pose[2] + asset.top * each.scale
            for pose, asset, each in zip(
                truth.object_poses, truth.assets, scene.objects, strict=True
            )
        ]
        self.open = scene.rig.gripper.stroke
        self._hover = min(max(*tops, grasp.top) + FINGER_TIP + _HOVER_GAP, 0.3)
        self._goal = goal
        self._grasp: _Point = tuple(grasp.position.tolist())
        self._yaw = grasp.yaw - math.pi * int(grasp.yaw / _MAX_YAW)

    def plan(self, point: _Point, yaw: float, delay: float, blocked: bool) -> tuple[Phase, Plan]:
        """The phase at `point`, and the waypoints that follow once the delay has passed."""
        phase = self._aim(point, yaw, blocked)[0]
        points, yaws, openings = [], [], []
        opening = self.open

        for duration in (delay, *[WAYPOINT_SPACING] * HORIZON):
            step_phase, aim, speed = self._aim(point, yaw, blocked)
            if step_phase is Phase.CLOSE:
                opening = 0.0

            distance = math.dist(point, aim)
            share = min(speed * duration / distance, 1) if distance else 0
            point = (
                point[0] + share * (aim[0] - point[0]),
                point[1] + share * (aim[1] - point[1]),
                point[2] + share * (aim[2] - point[2]),
            )
            if step_phase is not Phase.RECOVER:
                yaw += max(-_TURN_RATE * duration, min(self._yaw - yaw, _TURN_RATE * duration))
            points.append(point)
            yaws.append(yaw)
            openings.append(opening)

        return phase, Plan.top_down(points[1:], yaws[1:], openings[1:])

    def _aim(self, point: _Point, yaw: float, blocked: bool) -> tuple[Phase, _Point, float]:
        x, y, z = point
        goal_x, goal_y, goal_z = self._grasp
        across = math.hypot(goal_x - x, goal_y - y)
        aligned = across < ALIGNED_DISTANCE and abs(self._yaw - yaw) < ALIGNED_TURN
        low = z < self._hover - 0.015

        if low and (blocked or not aligned):
            return Phase.RECOVER, (x, y, self._hover), _SPEED

        if self._goal.approach and not low:
            side_x, side_y = SIDES[self._goal.approach]
            out = (x - goal_x) * side_x + (y - goal_y) * side_y
            off = abs((x - goal_x) * side_y - (y - goal_y) * side_x)
            # Height tells the way in from the way round, which may pass over the target too.
            if not (out > -0.01 and off < 0.015 and z < self._hover + 0.02):
                gate_x, gate_y = goal_x + _SIDE_DISTANCE * side_x, goal_y + _SIDE_DISTANCE * side_y
                far = math.hypot(gate_x - x, gate_y - y) > 0.012
                return Phase.APPROACH, (gate_x, gate_y, self._hover + 0.045 * far), _SPEED

        if aligned and not blocked:
            if z - goal_z < 0.002 and across < 0.002:
                return Phase.CLOSE, self._grasp, _DESCENT
            return Phase.ALIGN, self._grasp, _DESCENT

        if self._goal.keep_out:
            goal_x, goal_y = _around(self._goal.keep_out, (x, y), (goal_x, goal_y))
        return (
            Phase.APPROACH if across > 0.03 else Phase.ALIGN,
            (goal_x, goal_y, self._hover),
            _SPEED,
        )


def _around(
    zone: KeepOut, start: tuple[float, float], end: tuple[float, float]
) -> tuple[float, float]:
    """`end`, turned about `start` just far enough that the straight way clears the zone."""
    here = complex(*start)
    to_zone, to_end = complex(*zone.centre) - here, complex(*end) - here
    if not to_end or not to_zone:
        return end

    berth = zone.radius + _ZONE_BERTH
    bearing = np.angle(to_end / to_zone)
    # From inside the berth, the tangent leans outward.
    clear = math.asin(min(berth / abs(to_zone), 1)) + 2 * max(1 - abs(to_zone) / berth, 0)
    if abs(bearing) >= clear or abs(to_end) < abs(to_zone) * math.cos(bearing):
        return end

    aim = here + to_end * np.exp(1j * (math.copysign(clear, bearing) - bearing))
    return aim.real, aim.imag
