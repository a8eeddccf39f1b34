"""Faults of the way to a remote policy. They are retried, and never charged to the policy."""

from collections import Counter
from collections.abc import Callable

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
)

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.policies.reply import RETRIES


class Outage(RollyardError):
    """The server could not be reached, or said that it could not serve."""

    retry_after = 0.0  # s that the server asked to be left alone


def through_outages[T](call: Callable[[], T], retries: int, usage: Counter[str]) -> T:
    """If the outage outlasts the retries, the run stops rather than score the policy wrongly."""
    backoff = wait_exponential(0.25, max=30)

    def wait(state: RetryCallState) -> float:
        outage = state.outcome.exception() if state.outcome else None
        return max(backoff(state), outage.retry_after if isinstance(outage, Outage) else 0)

    return Retrying(
        retry=retry_if_exception_type(Outage),
        stop=stop_after_attempt(1 + retries),
        wait=wait,
        before_sleep=lambda _: usage.update([RETRIES]),
        reraise=True,
    )(call)
