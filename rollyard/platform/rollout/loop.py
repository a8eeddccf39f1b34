"""The rollout loop: any policy, through Sys0, in any world."""

from collections.abc import Sequence

from rollyard.platform.contracts.case import Case
from rollyard.platform.contracts.episode import Episode
from rollyard.platform.contracts.policy import Decision, Policy, Status
from rollyard.platform.contracts.world import World
from rollyard.platform.errors import RollyardError
from rollyard.platform.robot.sys0_config import Sys0Config
from rollyard.platform.rollout.trial import Trial


def roll_out(
    policy: Policy, name: str, world: World, cases: Sequence[Case], sys0: Sys0Config
) -> list[Episode]:
    """Run the cases side by side to their ends. `name` labels the policy in the episodes."""
    firsts = world.reset(cases)
    trials = [Trial(case, first, sys0) for case, first in zip(cases, firsts, strict=True)]

    while running := [trial for trial in trials if trial.running]:
        requests = [trial.request() for trial in running]
        decisions = _checked(policy.decide(requests), len(requests), name)
        motions = {
            trial: trial.execute(request, decision)
            for trial, request, decision in zip(running, requests, decisions, strict=True)
        }

        results = world.step([motions.get(trial, ()) for trial in trials])
        for trial, observations in zip(trials, results, strict=True):
            trial.observe(observations)

    return [
        trial.episode(name, world.origin, verdict)
        for trial, verdict in zip(trials, world.score(), strict=True)
    ]


def _checked(reply: object, count: int, name: str) -> Sequence[Decision]:
    if (
        isinstance(reply, Sequence)
        and len(reply) == count
        and all(isinstance(each, Decision) and each.status in Status for each in reply)
    ):
        return reply
    raise RollyardError(
        f"Policy {name} must answer {count} requests with a list of {count} rollyard.Decision, "
        f"each with a rollyard.Status. It returned {reply!r:.200}."
    )
