"""Labels for any frame of an episode, from the teacher executing from there."""

from functools import cached_property
from itertools import dropwhile

from rollyard.platform.core.episode import Episode
from rollyard.platform.core.world import Teacher
from rollyard.platform.records.labels import PATH_TIME, measured_future
from rollyard.platform.records.record import Targets
from rollyard.platform.rollout.loop import roll_out_one
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.skills.motion import Phase
from rollyard.platform.tasks.pick.case import PickGoal
from rollyard.platform.worlds.mujoco.world import BranchWorld

_VERIFY_HOLD = 0.4  # s: enough to see that a second execution holds the object


class Takeover:
    """Restores frames of one episode and lets the teacher execute from there."""

    def __init__(self, episode: Episode, catalogue: Catalogue) -> None:
        self._episode = episode
        self._catalogue = catalogue

    def label(self, frame: int, goal: PickGoal, to_the_end: bool) -> Targets | None:
        """With `to_the_end`, None unless the teacher goes on to succeed at its first try."""
        case, time = self._episode.info.case, float(self._episode.times[frame])
        limit = case.time_limit if to_the_end else case.delay + PATH_TIME
        # The goal counts from now, so a zone that the arm crossed earlier is not held against it.
        goals = (goal.model_copy(update={"keep_out": None}), goal.model_copy(update={"time": time}))
        changes = {"goals": goals, "disturbances": (), "time_limit": time + limit}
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
