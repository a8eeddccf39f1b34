"""Whatever a policy returned, as a reply that the rollout loop can rely on."""

import numpy as np

from rollyard.platform.contracts.episode import Outcome
from rollyard.platform.contracts.policy import Decision, Phase, Plan, Status
from rollyard.platform.contracts.reply import Reply


def reply_of(returned: object, seconds: float, batch: int = 1) -> Reply:
    try:
        return Reply(_own_copy(returned), seconds=seconds, batch=batch)
    except (TypeError, ValueError) as error:
        return Reply(fault=Outcome.MALFORMED, detail=str(error), seconds=seconds, batch=batch)


def _own_copy(returned: object) -> Decision:
    """In plain types and arrays of its own, since a policy may reuse its buffers."""
    if not isinstance(returned, Decision):
        raise TypeError(f"expected a rollyard.Decision, not {returned!r:.200}")
    status, phase = Status(returned.status), Phase(returned.phase) if returned.phase else None
    if status is not Status.EXECUTE:
        return Decision(status, None, phase)

    if not isinstance(given := returned.plan, Plan):
        raise TypeError(f"`execute` needs a rollyard.Plan, not {given!r:.200}")
    plan = Plan(*(np.array(each, float) for each in (given.times, given.tcp, given.gripper)))
    if given.actions is not None:
        plan = Plan.of_actions(given.actions)
    if flaw := plan.flaw():
        raise ValueError(flaw)
    return Decision(status, plan, phase)
