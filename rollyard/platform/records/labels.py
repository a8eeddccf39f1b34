"""T labels: the measured future of the teacher, in the recording or after taking over."""

from functools import cached_property
from itertools import dropwhile

import numpy as np

from rollyard.platform.core.case import Goal
from rollyard.platform.core.episode import Episode, Round
from rollyard.platform.core.geometry.resample import nearest_index, resample_poses
from rollyard.platform.core.observation import CONTROL_PERIOD
from rollyard.platform.core.policy import HORIZON, WAYPOINT_SPACING, Phase, Status
from rollyard.platform.records.record import Mask, Targets
from rollyard.platform.rollout.events import is_closing
from rollyard.platform.rollout.loop import roll_out_one
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.tasks.pick.teacher import Teacher
from rollyard.platform.worlds.mujoco.world import BranchWorld

PATH_TIME = HORIZON * WAYPOINT_SPACING
_STILL_OPEN = 0.9  # of an episode's widest opening
_VERIFY_HOLD = 0.4  # s: enough to see that a second execution holds the object


def measured_future(episode: Episode, decision: Round) -> Targets:
    """The TCP as it really moved, on the grid that begins at the plan's actual start."""
    phase = decision.phase and decision.phase.value
    if decision.status != Status.EXECUTE:
        return Targets(status=decision.status.value, phase=phase, mask=Mask(phase=bool(phase)))

    grid = decision.plan_start + WAYPOINT_SPACING * np.arange(1, HORIZON + 1)
    tcp = resample_poses(episode.times, episode.measured.tcp[:, 0], grid)
    # The gripper's target is an event, open or shut; its measured width is a result.
    gripper = episode.info.case.scene.rig.gripper
    closing = _closing(episode)[nearest_index(episode.times, grid)]
    return Targets(
        tcp=tcp.tolist(),
        gripper=np.where(closing, 0, gripper.stroke).tolist(),
        phase=phase,
        status=decision.status.value,
        mask=Mask(path=True, phase=True, timing=True),
    )


def _closing(episode: Episode) -> np.ndarray:
    """Where only the measured width is known, an object may stop it well above half the stroke."""
    openings, imported = episode.executed.gripper[:, 0], episode.info.imported
    gripper, arm = episode.info.case.scene.rig.gripper, imported and imported.mapping.arm
    if arm and not arm.commanded.opening:
        return is_closing(gripper, openings) | (openings < _STILL_OPEN * openings.max())
    return is_closing(gripper, openings)


def is_clean(episode: Episode, decision: Round) -> bool:
    """Whether nothing but the teacher's own intent shaped the path after this decision."""
    info = episode.info
    end = decision.frame + (info.case.delay + PATH_TIME) / CONTROL_PERIOD + 1
    upsets = info.frames_of("goal") + info.frames_of("trouble")
    upsets += [each.frame for each in info.rounds if each.disturbed or each.rejection]
    upsets += [each.frame for each in info.rounds if each.status == Status.OBSERVE]
    return not any(decision.frame <= frame <= end for frame in upsets)


class Takeover:
    """Restores frames of one episode and lets the teacher execute from there."""

    def __init__(self, episode: Episode, catalogue: Catalogue) -> None:
        self._episode = episode
        self._catalogue = catalogue

    def label(self, frame: int, goal: Goal, to_the_end: bool) -> Targets | None:
        """With `to_the_end`, None unless the teacher goes on to succeed at its first try."""
        case, time = self._episode.info.case, float(self._episode.times[frame])
        limit = case.time_limit if to_the_end else case.delay + PATH_TIME
        # The goal counts from now, so a zone that the arm crossed earlier is not held against it.
        goals = (goal.model_copy(update={"keep_out": None}), goal.model_copy(update={"time": time}))
        changes = {"goals": goals, "troubles": (), "time_limit": time + limit}
        branch = case.model_copy(update=changes | {"hold_time": _VERIFY_HOLD})

        self._world.frame = frame
        result = roll_out_one(Teacher(self._world), "teacher", self._world, branch)
        if any(each.rejection for each in result.info.rounds):
            return None
        phases = [each.phase for each in result.info.rounds]
        since_closing = dropwhile(lambda phase: phase not in (Phase.CLOSE, Phase.LIFT), phases)
        if to_the_end and (not result.info.success or Phase.RECOVER in since_closing):
            return None
        return measured_future(result, result.info.rounds[0])

    @cached_property
    def _world(self) -> BranchWorld:
        return BranchWorld(self._catalogue, self._episode)
