"""The scripted teacher. It keeps no memory of its own, so it can take over from any state."""

import math

import numpy as np

from rollyard.platform.core.geometry.pose import yaw_of
from rollyard.platform.core.policy import HORIZON, WAYPOINT_SPACING, Decision, Plan, Request, Status
from rollyard.platform.core.task import Truth
from rollyard.platform.skills.motion import DESCENT, Phase
from rollyard.platform.skills.skill import holds
from rollyard.platform.skills.take import Point, Take
from rollyard.platform.tasks.pick.case import SIDES, KeepOut, PickCase, PickGoal

_LIFT_MARGIN = 0.05  # m above the height that the task asks for
_SIDE_DISTANCE = 0.07  # m from the target at which an approach from one side begins
_ZONE_BERTH = 0.028  # m kept outside a keep-out zone


def decide(request: Request, truth: Truth) -> Decision:
    now, case = request.observation, PickCase.of(truth.case)
    if now.views and now.views.keys() <= case.dropped_at(now.time):
        return Decision(Status.OBSERVE)

    goal = case.goals[request.version]
    if not holds(request, truth, goal.target):
        return _ConstrainedTake(request, truth, goal).decide()

    rise = truth.object_poses[goal.target, 2] - truth.rest_heights[goal.target]
    remaining = max(case.lift_height + _LIFT_MARGIN - rise, 0)
    if remaining < 0.01:
        return Decision(Status.COMPLETE, phase=Phase.VERIFY)
    x, y, z = now.commanded.tcp[:3].tolist()
    heights = z + np.minimum(DESCENT * WAYPOINT_SPACING * np.arange(1, HORIZON + 1), remaining)
    yaw = float(yaw_of(now.commanded.tcp))
    plan = Plan.top_down([(x, y, height) for height in heights], yaw, 0.0)
    return Decision(Status.EXECUTE, plan, Phase.LIFT)


class _ConstrainedTake(Take):
    """It comes in from the side that the goal names, and goes round its keep-out zone."""

    def __init__(self, request: Request, truth: Truth, goal: PickGoal) -> None:
        super().__init__(request, truth, goal.target)
        self._goal = goal

    def gate(self, point: Point) -> Point | None:
        if not self._goal.approach:
            return None
        (x, y, z), (goal_x, goal_y, _) = point, self.end
        side_x, side_y = SIDES[self._goal.approach]
        out = (x - goal_x) * side_x + (y - goal_y) * side_y
        off = abs((x - goal_x) * side_y - (y - goal_y) * side_x)
        # Height tells the way in from the way round, which may pass over the target too.
        if out > -0.01 and off < 0.015 and z < self.hover + 0.02:
            return None
        gate_x, gate_y = goal_x + _SIDE_DISTANCE * side_x, goal_y + _SIDE_DISTANCE * side_y
        far = math.hypot(gate_x - x, gate_y - y) > 0.012
        return gate_x, gate_y, self.hover + 0.045 * far

    def heading(self, point: Point) -> tuple[float, float]:
        end = super().heading(point)
        return _around(self._goal.keep_out, point[:2], end) if self._goal.keep_out else end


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
