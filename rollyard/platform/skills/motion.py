"""From a rule that says where to head next, to the plan of a hand that follows it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import mujoco
import numpy as np

from rollyard.platform.core.policy import HORIZON, WAYPOINT_SPACING, Decision, Plan, Request, Status

SPEED, DESCENT, TURN_RATE = 0.17, 0.1, 1.3  # m/s, m/s, rad/s
_BRAKING = 3.0  # m/s for each metre that is left


class Phase(StrEnum):
    """What a teacher says that it is doing."""

    APPROACH = "approach"
    ALIGN = "align"
    CLOSE = "close"
    LIFT = "lift"
    VERIFY = "verify"
    RECOVER = "recover"
    CARRY = "carry"
    LOWER = "lower"
    RELEASE = "release"
    RETREAT = "retreat"
    PUSH = "push"
    SLIDE = "slide"
    INSERT = "insert"
    WAIT = "wait"


GRASP_PHASES = (Phase.APPROACH, Phase.ALIGN, Phase.CLOSE, Phase.LIFT, Phase.VERIFY, Phase.RECOVER)


def is_recovery(phase: str | None) -> bool:
    return phase == Phase.RECOVER


@dataclass(frozen=True, slots=True)
class Aim:
    phase: Phase
    pose: np.ndarray  # [7], of the TCP
    opening: float
    speed: float = SPEED


def follow(request: Request, aim: Callable[[np.ndarray], Aim]) -> Decision:
    """`aim` is asked anew at each waypoint, with the pose that the hand will have there."""
    now = request.observation
    pose, poses, aims = now.commanded.tcp, [], []
    for duration in (request.plan_start - now.time, *[WAYPOINT_SPACING] * HORIZON):
        aims.append(aim(pose))
        poses.append(pose := _towards(pose, aims[-1], duration))

    times = WAYPOINT_SPACING * np.arange(1, HORIZON + 1)
    plan = Plan(times, np.array(poses[1:]), np.array([each.opening for each in aims[1:]]))
    return Decision(Status.EXECUTE, plan, aims[0].phase)


def slowing(distance: float) -> float:
    """A speed from which the arm, which is compliant, arrives without overshooting."""
    return min(max(_BRAKING * distance, 0.05), SPEED)


def placed(pose: np.ndarray, position: np.ndarray) -> np.ndarray:
    """The same attitude at another place."""
    return np.concatenate([position, pose[3:]])


def at_height(pose: np.ndarray, height: float) -> np.ndarray:
    return placed(pose, np.append(pose[:2], height))


def _towards(pose: np.ndarray, aim: Aim, duration: float) -> np.ndarray:
    way, turn, attitude = aim.pose[:3] - pose[:3], np.empty(3), pose[3:].copy()
    mujoco.mju_subQuat(turn, aim.pose[3:].copy(), attitude)
    mujoco.mju_quatIntegrate(attitude, turn, _share(turn, TURN_RATE * duration))
    return np.concatenate([pose[:3] + way * _share(way, aim.speed * duration), attitude])


def _share(way: np.ndarray, most: float) -> float:
    length = float(np.sqrt(way @ way))
    return most / length if length > most else 1.0
