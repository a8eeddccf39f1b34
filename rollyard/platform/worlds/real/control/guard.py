"""The rig's limits, held against what is asked of the arm and what the arm does.

Sys0 checks plans beside the policy. These checks run on the rig's machine, and trust nothing.
"""

import math

import numpy as np

from rollyard.platform.core.geometry.pose import angle_between
from rollyard.platform.worlds.real.devices.flexiv import Reading
from rollyard.platform.worlds.real.rig_file import Limits
from rollyard.platform.worlds.real.setpoints import Setpoints
from rollyard.platform.worlds.real.stops import Cause, Hazard

_OVERSHOOT = 0.02  # m that the TCP may be outside a box that its set-points are in
_OVERSPEED = 1.5  # times the speed that the arm is told to keep under


def check_form(path: Setpoints) -> None:
    count, arrays = path.times.size, (path.times, path.tcp, path.gripper)
    if not count or [each.shape for each in arrays] != [(count,), (count, 7), (count,)]:
        raise Hazard(Cause.BAD_COMMAND, "set-points must have shapes [K], [K, 7] and [K]")
    if not all(np.isfinite(each).all() for each in arrays):
        raise Hazard(Cause.NOT_A_NUMBER, "a set-point holds NaN or infinity")
    if (np.diff(path.times, prepend=0.0) <= 0).any():
        raise Hazard(Cause.BAD_COMMAND, "the set-points' times must be above 0 and rise")
    if np.abs(np.linalg.norm(path.tcp[:, 3:], axis=1) - 1).max() > 1e-3:
        raise Hazard(Cause.BAD_COMMAND, "a set-point's quaternion does not have length 1")


def check_path(path: Setpoints, limits: Limits, stroke: float) -> None:
    """The first set-point is the last one that was accepted."""
    for pose in path.tcp[1:]:
        _check_inside(pose, limits, 0, "a set-point")
    if path.gripper[1:].min() < 0 or path.gripper[1:].max() > stroke + 1e-6:
        raise Hazard(Cause.OUT_OF_BOUNDS, f"an opening is outside 0 to {stroke:g} m")
    for before, after in zip(path.tcp, path.tcp[1:], strict=False):
        _check_step(before, after, limits, "two set-points are")


def check_arm(reading: Reading, target: np.ndarray, limits: Limits) -> None:
    if (force := math.hypot(*reading.force)) > limits.max_force:
        raise Hazard(Cause.FORCE, f"{force:.0f} N on the TCP, above {limits.max_force:g} N")
    if reading.speed > _OVERSPEED * limits.max_speed:
        raise Hazard(Cause.SPEED, f"the TCP moves at {reading.speed:.2f} m/s")
    _check_inside(reading.state.tcp, limits, _OVERSHOOT, "the TCP")
    _check_step(reading.state.tcp, target, limits, "the TCP and its set-point are")


def _check_inside(pose: np.ndarray, limits: Limits, margin: float, what: str) -> None:
    low, high = np.array(limits.workspace_low), np.array(limits.workspace_high)
    if ((pose[:3] < low - margin) | (pose[:3] > high + margin)).any():
        place = ", ".join(f"{each:.3f}" for each in pose[:3])
        raise Hazard(Cause.OUT_OF_BOUNDS, f"{what} at ({place}) m is outside the workspace")


def _check_step(first: np.ndarray, second: np.ndarray, limits: Limits, what: str) -> None:
    distance, angle = math.dist(first[:3], second[:3]), angle_between(first, second)
    if distance > limits.max_step or angle > limits.max_turn_step:
        raise Hazard(Cause.STEP, f"{what} {1000 * distance:.0f} mm and {angle:.2f} rad apart")
