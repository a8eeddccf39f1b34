"""Time, as something that a test can replace."""

import time
import traceback
from collections.abc import Callable
from threading import Event, Thread

_LAST_ROUND = 2  # s to wait for a repeated task that is ending


class Clock:
    def now(self) -> float:
        """Seconds that never go back, for deadlines."""
        return time.monotonic()

    def epoch(self) -> float:
        """Seconds since 1970, for records and for the cameras' timestamps."""
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def wait_for(self, condition: Callable[[], object], timeout: float) -> bool:
        deadline = self.now() + timeout
        while not condition():
            if self.now() > deadline:
                return False
            self.sleep(0.02)
        return True

    def every(self, period: float, task: Callable[[], None]) -> Callable[[], None]:
        """Repeat `task` in the background. Gives the function that ends that."""
        ended = Event()

        def repeat() -> None:
            due = self.now()
            while not ended.wait(max(due - self.now(), 0.001)):
                due = max(due, self.now() - period) + period
                try:
                    task()
                except Exception:  # a watchdog must outlive its own errors
                    traceback.print_exc()

        def end() -> None:
            ended.set()
            thread.join(_LAST_ROUND)

        thread = Thread(target=repeat, daemon=True)
        thread.start()
        return end
