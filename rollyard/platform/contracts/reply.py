"""What the rollout loop gets for a request: a decision, or the reason that there is none."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from rollyard.platform.contracts.episode import Outcome
from rollyard.platform.contracts.policy import Decision, Request

RETRIES = "retries"  # in a reply's usage: calls that met an outage


@dataclass(frozen=True, slots=True)
class Reply:
    """With neither a decision nor a fault, the policy is not to blame: the rollout starts over."""

    decision: Decision | None = None
    fault: Outcome | None = None
    detail: str = ""
    seconds: float = 0.0  # that the policy took
    delay: float = 0.0  # scripted, s: the plan starts this much later
    batch: int = 1  # requests answered together
    usage: Mapping[str, int] = field(default_factory=dict)


class Responder(Protocol):
    """A policy of any kind, whose failures are replies. It raises only what must stop the run."""

    def respond(self, requests: Sequence[Request]) -> list[Reply]: ...


type Pending = Callable[[], list[Reply]]  # waits for the replies
type Ask = Callable[[Sequence[Request]], Pending]  # sends requests, and need not wait
