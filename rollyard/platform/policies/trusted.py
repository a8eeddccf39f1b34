"""One of our own policies, called in this process. An exception in it is a bug, and is raised."""

import time
from collections.abc import Sequence

from rollyard.platform.contracts.policy import Policy, Request
from rollyard.platform.contracts.reply import Pending, Reply
from rollyard.platform.policies.decisions import reply_of


class Trusted:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def respond(self, requests: Sequence[Request]) -> list[Reply]:
        began = time.perf_counter()
        decisions = self._policy.decide(requests)
        seconds = time.perf_counter() - began
        return [reply_of(each, seconds, len(requests)) for each in decisions]

    def ask(self, requests: Sequence[Request]) -> Pending:
        replies = self.respond(requests)
        return lambda: replies
