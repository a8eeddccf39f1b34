"""The words that the report, the viewer and the judge's page all use."""

from functools import cache

from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.plugins import task_names
from rollyard.platform.core.task import built_in_task

_OUTCOMES: dict[str, str] = {
    Outcome.TIMEOUT: "Timed out",
    Outcome.ESCALATED: "Asked for help",
    Outcome.REJECTED: "Plans rejected",
    Outcome.MALFORMED: "Unusable reply",
    Outcome.CRASHED: "Policy crashed",
    Outcome.HUNG: "Policy hung",
    Outcome.STOPPED: "Stopped by the rig",
    Outcome.UNJUDGED: "Not judged",
}


@cache
def outcome_words(outcome: str) -> str:
    verdicts = {k: v for name in task_names() for k, v in built_in_task(name).verdicts.items()}
    return (_OUTCOMES | verdicts).get(outcome) or outcome.replace("_", " ").capitalize()


def tone_of(outcome: str) -> str:
    """Its class in the style sheet."""
    return str(outcome) if outcome in (Outcome.SUCCESS, Outcome.UNJUDGED) else "failure"


def out_of(count: int, total: int) -> str:
    return f"{count:,} of {total:,}"
