"""A job's figures, as Ray metrics."""

import time
from collections import Counter

from ray.util.metrics import Gauge

from rollyard.platform.storage.part import Commit
from rollyard.platform.storage.store import under

_GAUGES = {
    "episodes_per_second": "Episodes committed, over the time since the command's work began",
    "failure_yield": "Verified failures, over the replays that were run",
    "queue_depth": "Units of work that are not committed yet",
}


class JobMetrics:
    def __init__(self, command: str, out: str, units: int) -> None:
        self._gauges = {
            name: Gauge(f"rollyard_{name}", text, ("command", "out")).set_default_tags(
                {"command": command, "out": out}
            )
            for name, text in _GAUGES.items()
        }
        self._began, self._episodes, self._counts = time.monotonic(), 0, Counter[str]()
        self._waiting = units
        self._gauges["queue_depth"].set(units)

    def add(self, commit: Commit) -> None:
        self._episodes += sum(entry.frames > 0 for entry in commit.entries)
        self._waiting -= commit.stop - commit.start
        self._counts.update(commit.counts)

        self._gauges["queue_depth"].set(self._waiting)
        self._gauges["episodes_per_second"].set(self._episodes / (time.monotonic() - self._began))
        if replays := sum(under(self._counts, "replays").values()):
            failures = sum(under(self._counts, "failures").values())
            self._gauges["failure_yield"].set(failures / replays)
