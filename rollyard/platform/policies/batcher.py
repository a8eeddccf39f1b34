"""Gathers the requests of many callers into batches. It never waits for a batch to fill."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from threading import Condition, Thread

from rollyard.platform.core.policy import Request
from rollyard.platform.policies.reply import Pending, Reply, Responder


class Batcher:
    def __init__(self, responder: Responder, largest: int, threads: int = 1) -> None:
        """Up to `threads` batches of up to `largest` requests are with the responder at once."""
        self.responder, self._largest = responder, largest
        self._waiting: deque[tuple[Request, Future[Reply]]] = deque()
        self._changed = Condition()
        for _ in range(threads):
            Thread(target=self._serve, daemon=True).start()

    def ask(self, requests: Sequence[Request]) -> Pending:
        futures: list[Future[Reply]] = [Future() for _ in requests]
        with self._changed:
            self._waiting.extend(zip(requests, futures, strict=True))
            self._changed.notify_all()
        return lambda: [future.result() for future in futures]

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                count = min(self._largest, len(self._waiting))
                requests, futures = zip(
                    *[self._waiting.popleft() for _ in range(count)], strict=True
                )

            try:
                answered = list(zip(futures, self.responder.respond(requests), strict=True))
            except Exception as error:  # the callers raise it
                for future in futures:
                    future.set_exception(error)
            else:
                for future, reply in answered:
                    future.set_result(reply)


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
