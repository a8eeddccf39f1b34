"""Labels for any frame of an episode, from the teacher executing from there."""

from dataclasses import replace
from functools import cached_property

from rollyard.platform.core.case import Case, Goal
from rollyard.platform.core.episode import Episode
from rollyard.platform.core.policy import HISTORY, Decision, Status, Transition
from rollyard.platform.core.world import Teacher
from rollyard.platform.records.config import Paths
from rollyard.platform.records.labels import PATH_TIME, measured_future, planned_future
from rollyard.platform.records.moment import decision_frames
from rollyard.platform.records.record import Targets
from rollyard.platform.rollout.loop import roll_out_one
from rollyard.platform.rollout.rules import Rules
from rollyard.platform.rollout.trial import Trial
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.worlds.mujoco.world import BranchWorld

_VERIFY_HOLD = 0.4  # s: enough to see that a second execution has succeeded


class Takeover:
    """Restores frames of one episode and lets the teacher execute from there."""

    def __init__(self, episode: Episode, catalogue: Catalogue, paths: Paths) -> None:
        self._episode, self._catalogue, self._paths = episode, catalogue, paths

    def label(self, frame: int, goal: Goal, to_the_end: bool) -> Targets | None:
        """With `to_the_end`, None unless the teacher goes on to succeed."""
        case, time = self._episode.info.case, float(self._episode.times[frame])
        limit = case.time_limit if to_the_end else case.delay + PATH_TIME
        changes = {"goals": self._goals(goal, time), "disturbances": (), "time_limit": time + limit}
        branch = case.model_copy(update=changes | {"hold_time": _VERIFY_HOLD})

        self._world.frame = frame
        if self._paths == "planned" and not to_the_end:
            return self._planned(branch)

        result = roll_out_one(Teacher(self._world), "teacher", self._world, branch)
        if any(each.rejection for each in result.info.rounds):
            return None
        if to_the_end and not self._is_verified(result):
            return None
        if self._paths == "planned":
            return self._planned(branch)
        return measured_future(result, result.info.rounds[0])

    def _planned(self, branch: Case) -> Targets:
        """From earlier rounds' states, the teacher tells whether fingers and arm have stopped."""
        episode, world = self._episode, self._world
        request = Trial(branch, world.reset({0: branch})[0], Rules(), ()).request()
        history = [
            Transition(episode.times[x], episode.measured.at(x), Decision(Status.EXECUTE), (), None)
            for x in decision_frames(episode)
            if x < world.frame
        ][-HISTORY:]
        decision = world.teach(replace(request, history=history))
        return planned_future(decision, episode.embodiment.stroke)

    def _goals(self, goal: Goal, time: float) -> tuple[Goal, ...]:
        """Those of a rollout that is given `goal` at `time`."""
        return (goal,)

    def _is_verified(self, result: Episode) -> bool:
        return result.info.success

    @cached_property
    def _world(self) -> BranchWorld:
        return BranchWorld(self._catalogue, self._episode)
