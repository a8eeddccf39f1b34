"""Scripted moves: straight lines at an easy pace."""

import math
from typing import NamedTuple

import numpy as np

from rollyard.platform.core.geometry.pose import angle_between
from rollyard.platform.core.observation import ArmState
from rollyard.platform.robots.rizon import CONTROL_PERIOD
from rollyard.platform.worlds.real.rig_file import RigFile
from rollyard.platform.worlds.real.setpoints import Setpoints, between

_PACE = 0.6  # of the rig's limits
_TOP_SPEED = 0.15  # m/s, whatever they allow
_DROP = 0.01  # m: a thing that has shifted in the fingers must not be pressed into the table
_SETTLING = 3  # set-points at the end


class Leg(NamedTuple):
    tcp: np.ndarray
    opening: float


def route(start: ArmState, legs: list[Leg], time: float, rig: RigFile) -> Setpoints:
    """From `time` on. Each leg lasts as long as the slowest of its travel, turn and grip."""
    limits = rig.limits
    speed = min(_PACE * limits.max_speed, _PACE * limits.max_step / CONTROL_PERIOD, _TOP_SPEED)
    turn_rate = _PACE * min(limits.max_turn_rate, limits.max_turn_step / CONTROL_PERIOD)

    # The arm may have come to rest just outside the box, and a set-point never is.
    points = [Leg(_inside(start.tcp, rig), min(max(start.gripper, 0), rig.gripper.stroke))]
    for leg in legs:
        here, there = points[-1], _inside(leg.tcp, rig)
        seconds = max(
            math.dist(here.tcp[:3], there[:3]) / speed,
            angle_between(here.tcp, there) / turn_rate,
            abs(leg.opening - here.opening) / rig.gripper.speed,
        )
        count = max(math.ceil(seconds / CONTROL_PERIOD), 1)
        shares = np.arange(1, count + 1) / count
        points += [Leg(between(here.tcp, there, share), leg.opening) for share in shares]
    points += [points[-1]] * _SETTLING

    steps = math.floor(time / CONTROL_PERIOD) + 1 + np.arange(len(points))
    poses, openings = zip(*points, strict=True)
    return Setpoints(CONTROL_PERIOD * steps, np.array(poses), np.array(openings))


def travel(state: ArmState, goal: np.ndarray, stroke: float, grasp: np.ndarray | None) -> list[Leg]:
    """Put anything held back at its `grasp`, open, rise, and cross above the objects to `goal`."""
    legs, here = [], state.tcp
    if grasp is not None:
        grasp = _at_height(grasp, grasp[2] + _DROP)
        legs, here = [Leg(_at_height(grasp, max(here[2], grasp[2])), 0), Leg(grasp, 0)], grasp
    height = max(here[2], goal[2])
    poses = (here, _at_height(here, height), _at_height(goal, height), goal)
    return [*legs, *(Leg(pose, stroke) for pose in poses)]


def _at_height(pose: np.ndarray, height: float) -> np.ndarray:
    return np.array([*pose[:2], height, *pose[3:]])


def _inside(pose: np.ndarray, rig: RigFile) -> np.ndarray:
    low, high = np.add(rig.limits.workspace_low, 1e-6), np.add(rig.limits.workspace_high, -1e-6)
    return np.append(np.clip(pose[:3], low, high), pose[3:])
