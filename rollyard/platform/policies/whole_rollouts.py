"""Keeps a restarted policy from meeting a rollout half-way, without the memory that it had."""

from collections.abc import Callable, Sequence

from rollyard.platform.contracts.policy import Request
from rollyard.platform.contracts.reply import Reply


class WholeRollouts:
    """Lives as long as the policy's memory does."""

    def __init__(self, reason: str) -> None:
        self._start_over = Reply(detail=reason)
        self._begun: set[str] = set()

    def pass_on(
        self, requests: Sequence[Request], respond: Callable[[list[Request]], list[Reply]]
    ) -> list[Reply]:
        self._begun.update(each.rollout for each in requests if not each.history)
        known = [each.rollout in self._begun for each in requests]
        passed = [each for each, is_known in zip(requests, known, strict=True) if is_known]
        replies = iter(respond(passed) if passed else ())
        return [next(replies) if is_known else self._start_over for is_known in known]
