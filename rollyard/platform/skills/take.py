"""Grasping a loose object from above: up, across, down, close."""

import math
from dataclasses import replace

import numpy as np

from rollyard.platform.core.geometry.pose import angle_between, top_down, yaw_of
from rollyard.platform.core.policy import HORIZON, WAYPOINT_SPACING, Decision, Plan, Request, Status
from rollyard.platform.core.scene import FINGER_TIP
from rollyard.platform.core.task import Truth
from rollyard.platform.scenes.objects.grasp import Grasp, choose_grasp
from rollyard.platform.skills.motion import DESCENT, SPEED, TURN_RATE, Aim, Phase, at_height, follow
from rollyard.platform.skills.skill import fingers_stopped, in_reach, is_shut, radii_of, tops_of

ALIGNED_DISTANCE = 0.008  # m, across the table
ALIGNED_TURN = 0.12  # rad

_LEEWAY, _TURN_LEEWAY = 0.025, 0.3  # m and rad
_HOVER_GAP = 0.035  # m between the fingertips and the tallest object, in transit
_MAX_YAW = 2.2  # rad, short of where the last joint runs out
_MOST_TILT = 0.1  # rad, of a hand that counts as pointing down
_ELBOW_ROOM = 0.055  # m from its centre
_ROUND_IT, _LEAST_WIDTH = 0.03, 0.006  # m from its centre, and between the fingers

type Point = tuple[float, float, float]


def grasp_of(truth: Truth, target: int, yaw: float) -> Grasp:
    scene = truth.case.scene
    scale, pose = scene.objects[target].scale, truth.object_poses[target]
    return choose_grasp(truth.assets[target], scale, pose, scene.rig.gripper, yaw)


def reachable_yaw(yaw: float) -> float:
    """The same, or half a turn back if the last joint would run out."""
    return yaw - math.pi * int(yaw / _MAX_YAW)


def hover_height(truth: Truth, top: float = 0.0) -> float:
    """At which an empty hand clears every object, and a point as high as `top`."""
    return min(max(*tops_of(truth).tolist(), top) + FINGER_TIP + _HOVER_GAP, 0.3)


def straighten(request: Request, truth: Truth, opening: float) -> Decision | None:
    """For a tilted hand: up, and then round to point down."""
    pose, hover = request.observation.commanded.tcp, hover_height(truth)
    level = top_down(np.append(pose[:2], max(pose[2], hover)), yaw_of(pose))
    if angle_between(pose, level) < _MOST_TILT:
        return None
    return follow(
        request,
        lambda at: Aim(
            Phase.RECOVER, at_height(at, hover) if at[2] < hover - 0.015 else level, opening
        ),
    )


def fetch(request: Request, truth: Truth, target: int, grasp: Grasp | None = None) -> Decision:
    """From any state in which the target is not held. By default, with its best grasp."""
    now, stroke = request.observation, truth.case.scene.rig.gripper.stroke
    place = grasp.position if grasp else truth.object_poses[target, :3]
    # A finger that meets the object first shoves it, and the other may still catch it.
    is_round_it = math.dist(now.commanded.tcp[:3], place) < _ROUND_IT
    moving = now.state.gripper > _LEAST_WIDTH and not fingers_stopped(request)
    if is_round_it and moving and is_shut(request, truth):
        return follow(request, lambda at: Aim(Phase.CLOSE, at, 0.0))
    return (
        straighten(request, truth, stroke)
        or _Fetch(request, truth, target, grasp, _is_hemmed_in(truth, target, place)).decide()
    )


def _is_hemmed_in(truth: Truth, target: int, place: np.ndarray) -> bool:
    """Whether open fingers might come down on a neighbour, or on a container's wall."""
    poses, things = truth.object_poses, truth.case.scene.objects
    gaps = np.linalg.norm(poses[:, :2] - place[:2], axis=1) - radii_of(truth)
    solid = [not (each.assembly and each.assembly.mount == "painted") for each in things]
    is_in_the_way = (gaps < _ELBOW_ROOM) & solid & (tops_of(truth) > place[2] - FINGER_TIP)
    return bool(np.delete(is_in_the_way, target).any())


class Take:
    """One decision. A subclass may choose another way across, with `gate` and `heading`."""

    def __init__(
        self,
        request: Request,
        truth: Truth,
        target: int,
        grasp: Grasp | None = None,
        narrow: bool = False,
    ) -> None:
        self._request, self._shut = request, is_shut(request, truth)
        self._grasp = grasp or grasp_of(
            truth, target, float(yaw_of(request.observation.commanded.tcp))
        )
        self._open = truth.case.scene.rig.gripper.stroke
        if narrow:  # less than half open would count as shut
            self._open = min(max(self._grasp.width + 0.018, 0.53 * self._open), self._open)
        self._yaw = reachable_yaw(self._grasp.yaw)
        self.hover = hover_height(truth, self._grasp.top)
        self.end: Point = tuple(self._grasp.position.tolist())

    def decide(self) -> Decision:
        request, grasp, now = self._request, self._grasp, self._request.observation
        if not in_reach(grasp.position):
            return Decision(Status.ESCALATE)

        x, y, z = now.commanded.tcp[:3].tolist()
        yaw, width = float(yaw_of(now.commanded.tcp)), now.state.gripper
        near = math.dist((x, y, z), grasp.position) < 0.015
        if self._shut and near and not fingers_stopped(request) and width > 0.6 * grasp.width:
            plan = Plan.top_down([(x, y, z)] * HORIZON, yaw, 0.0)
            return Decision(Status.EXECUTE, plan, Phase.CLOSE)

        # Fingers that are not yet open again must not come down on the object.
        blocked = self._shut or width < min(grasp.width + 0.012, self._open - 0.004)
        decision = self._route((x, y, z), yaw, request.plan_start - now.time, blocked)
        return replace(decision, phase=Phase.RECOVER) if blocked else decision

    def gate(self, point: Point) -> Point | None:
        """Where a hand at its hovering height must go before it heads for the object."""
        return None

    def heading(self, point: Point) -> tuple[float, float]:
        return self.end[0], self.end[1]

    def _is_aligned(self, across: float, turn: float) -> bool:
        return across < ALIGNED_DISTANCE and turn < ALIGNED_TURN

    def _route(self, point: Point, yaw: float, delay: float, blocked: bool) -> Decision:
        """Yaw is followed as a number, since the short way round may pass a joint's limit."""
        phase = self._aim(point, yaw, blocked)[0]
        points, yaws, openings = [], [], []
        opening = self._open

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
                yaw += max(-TURN_RATE * duration, min(self._yaw - yaw, TURN_RATE * duration))
            points.append(point)
            yaws.append(yaw)
            openings.append(opening)

        return Decision(Status.EXECUTE, Plan.top_down(points[1:], yaws[1:], openings[1:]), phase)

    def _aim(self, point: Point, yaw: float, blocked: bool) -> tuple[Phase, Point, float]:
        x, y, z = point
        across = math.hypot(self.end[0] - x, self.end[1] - y)
        aligned = self._is_aligned(across, abs(self._yaw - yaw))
        low = z < self.hover - 0.015

        if low and (blocked or not aligned):
            return Phase.RECOVER, (x, y, self.hover), SPEED
        if not low and (gate := self.gate(point)):
            return Phase.APPROACH, gate, SPEED
        if aligned and not blocked:
            arrived = z - self.end[2] < 0.002 and across < 0.002
            return Phase.CLOSE if arrived else Phase.ALIGN, self.end, DESCENT
        phase = Phase.APPROACH if across > 0.03 else Phase.ALIGN
        return phase, (*self.heading(point), self.hover), SPEED


class _Fetch(Take):
    """It goes down wherever the open fingers clear the object, and mends its aim on the way.

    A learner that is unsure of the place takes the mean of what the teacher would do. Where a small
    error means rising again, that mean is to hover.
    """

    def _is_aligned(self, across: float, turn: float) -> bool:
        room = (self._open - self._grasp.width) / 2 - 0.004
        return across < min(max(room, ALIGNED_DISTANCE), _LEEWAY) and turn < _TURN_LEEWAY
