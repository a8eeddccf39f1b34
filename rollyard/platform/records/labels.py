"""T labels: the measured future of a teacher or a demonstrator."""

import numpy as np

from rollyard.platform.core.episode import Episode, Round
from rollyard.platform.core.geometry.pose import tilt_of
from rollyard.platform.core.geometry.resample import nearest_index, resample_poses
from rollyard.platform.core.policy import HORIZON, WAYPOINT_SPACING, Status
from rollyard.platform.records.record import Mask, Targets
from rollyard.platform.rollout.events import is_closing

PATH_TIME = HORIZON * WAYPOINT_SPACING
_MOST_TILT = np.radians(15)
_STILL_OPEN = 0.9  # of an episode's widest opening


def measured_future(episode: Episode, decision: Round) -> Targets:
    """The TCP as it really moved, on the grid that begins at the plan's actual start."""
    phase = decision.phase
    if decision.status != Status.EXECUTE:
        return Targets(status=decision.status.value, phase=phase, mask=Mask(phase=bool(phase)))

    grid = decision.plan_start + WAYPOINT_SPACING * np.arange(1, HORIZON + 1)
    hands = episode.measured.tcp.swapaxes(0, 1)
    tcp = np.hstack([resample_poses(episode.times, each, grid) for each in hands])
    # The gripper's target is an event, open or shut; its measured width is a result.
    closing = _closing(episode)[nearest_index(episode.times, grid)]
    return Targets(
        tcp=tcp.tolist(),
        gripper=np.where(closing, 0, episode.embodiment.stroke).ravel().tolist(),
        phase=phase,
        status=decision.status.value,
        mask=Mask(path=True, phase=bool(phase), timing=True),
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
