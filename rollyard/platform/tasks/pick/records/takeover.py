"""What a takeover in `pick` must do, beyond succeeding."""

from itertools import dropwhile

from rollyard.platform.core.case import Goal
from rollyard.platform.core.episode import Episode
from rollyard.platform.records.taught.takeover import Takeover
from rollyard.platform.skills.motion import Phase


class PickTakeover(Takeover):
    def _goals(self, goal: Goal, time: float) -> tuple[Goal, ...]:
        """The goal counts from now, so a zone that the arm crossed earlier is no fault."""
        return goal.model_copy(update={"keep_out": None}), goal.model_copy(update={"time": time})

    def _is_verified(self, result: Episode) -> bool:
        """At its first try."""
        phases = [each.phase for each in result.info.rounds]
        since_closing = dropwhile(lambda phase: phase not in (Phase.CLOSE, Phase.LIFT), phases)
        return result.info.success and Phase.RECOVER not in since_closing
