"""A rollout that follows given commands, and then the world's own teacher."""

from collections.abc import Sequence

from rollyard.platform.core.case import Case
from rollyard.platform.core.observation import ArmState, Observation
from rollyard.platform.core.world import Teacher, Verdict, World
from rollyard.platform.policies.reply import Trusted
from rollyard.platform.rollout.rules import Rules
from rollyard.platform.rollout.trial import Trial


def taught_after(
    commands: Sequence[ArmState], world: World, case: Case
) -> tuple[list[Observation], Verdict]:
    seen = [world.reset({0: case})[0], *world.step({0: commands})[0]]
    trial, teacher = Trial(case, seen[-1], Rules(), ()), Trusted(Teacher(world))
    while trial.running and not seen[-1].ended and seen[-1].time < case.time_limit - 1e-6:
        request = trial.request()
        later = world.step({0: trial.execute(request, teacher.respond([request])[0])})[0]
        trial.observe(later)
        seen += later
    return seen, world.score([0])[0]
