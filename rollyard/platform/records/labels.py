"""T labels: the measured future of a teacher or a demonstrator, or the teacher's own plan."""

import numpy as np

from rollyard.platform.core.episode import Episode, Round
from rollyard.platform.core.geometry.pose import tilt_of
from rollyard.platform.core.geometry.resample import nearest_index, resample_poses
from rollyard.platform.core.policy import HORIZON, WAYPOINT_SPACING, Decision, Plan, Status
from rollyard.platform.records.record import Mask, Targets
from rollyard.platform.rollout.events import is_closing

PATH_TIME = HORIZON * WAYPOINT_SPACING
_MOST_TILT = np.radians(15)
_STILL_OPEN = 0.9  # of an episode's widest opening


def measured_future(episode: Episode, decision: Round) -> Targets:
    """The TCP as it really moved, on the grid that begins at the plan's actual start."""
    if decision.status != Status.EXECUTE:
        return _controls(decision)

    grid = decision.plan_start + WAYPOINT_SPACING * np.arange(1, HORIZON + 1)
    hands = episode.measured.tcp.swapaxes(0, 1)
    tcp = np.hstack([resample_poses(episode.times, each, grid) for each in hands])
    # The gripper's target is an event, open or shut; its measured width is a result.
    closing = _closing(episode)[nearest_index(episode.times, grid)]
    return _path(decision, tcp, closing, episode.embodiment.stroke)


def planned_future(decision: Decision, stroke: float) -> Targets:
    """The teacher's set-points. Where the hand is blocked, they alone show that it presses."""
    if not (plan := decision.plan):
        return _controls(decision)
    return _path(decision, plan.tcp.reshape(HORIZON, -1), is_closing(stroke, plan.gripper), stroke)


def recorded_decision(episode: Episode, decision: Round) -> Decision:
    """As the policy gave it, before any push."""
    plan, track = None, episode.requested
    if track and decision.waypoints:
        first = sum(each.waypoints for each in episode.info.rounds if each.frame < decision.frame)
        own = slice(first, first + decision.waypoints)
        plan = Plan(track.times[own], track.tcp[own], track.gripper[own])
    return Decision(decision.status, plan, decision.phase)


def _controls(decision: Round | Decision) -> Targets:
    phase = decision.phase
    return Targets(status=decision.status.value, phase=phase, mask=Mask(phase=bool(phase)))


def _path(
    decision: Round | Decision, tcp: np.ndarray, closing: np.ndarray, stroke: float
) -> Targets:
    return Targets(
        tcp=tcp.tolist(),
        gripper=np.where(closing, 0, stroke).ravel().tolist(),
        phase=decision.phase,
        status=decision.status.value,
        mask=Mask(path=True, phase=bool(decision.phase), timing=True),
    )


def points_down(poses: np.ndarray) -> bool:
    """Whether a path `[P, 7]` can stand as one from above."""
    return bool((tilt_of(poses) < _MOST_TILT).all())


def _closing(episode: Episode) -> np.ndarray:
    """Where only the measured width is known, an object may stop it well above half the stroke."""
    openings, robot = episode.executed.gripper, episode.embodiment
    closing = is_closing(robot.stroke, openings)
    if all(each.commanded for each in robot.action if each.track == "gripper"):
        return closing
    return closing | (openings < _STILL_OPEN * openings.max())


def is_clean(episode: Episode, decision: Round) -> bool:
    """Whether nothing but the teacher's own intent shaped the path after this decision."""
    info = episode.info
    end = decision.frame + (info.case.delay + PATH_TIME) / info.case.period + 1
    upsets = info.frames_of("goal") + info.frames_of("trouble")
    upsets += [each.frame for each in info.rounds if each.disturbed or each.rejection]
    upsets += [each.frame for each in info.rounds if each.status == Status.OBSERVE]
    return not any(decision.frame <= frame <= end for frame in upsets)
