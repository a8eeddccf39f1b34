"""A twin on a clock that moves only when something sleeps, so that no test depends on load."""

import json
from contextlib import ExitStack
from pathlib import Path

import making
import yaml

from rollyard.platform.core.config import merge
from rollyard.platform.core.task import task_of
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.worlds.real.cases import on_rig, start_of
from rollyard.platform.worlds.real.client import reserve
from rollyard.platform.worlds.real.clock import Clock
from rollyard.platform.worlds.real.control.moves import travel
from rollyard.platform.worlds.real.control.station import Station
from rollyard.platform.worlds.real.rig_file import load_rig

SHIPPED = Path(__file__).parents[1] / "cluster" / "rigs"
SMALL = {"width": 40, "height": 32, "fps": 10}
# For runs on the wall clock: no stall of a busy machine reaches these.
PATIENT = dict.fromkeys(("plan_timeout", "camera_timeout", "client_timeout", "lease_time"), 120)


def rig_file(folder, **changes):
    """The shipped twin, with cameras that are quick to draw and a trace."""
    base = {"cameras": {"wrist": SMALL, "front": SMALL}, "twin": {"trace": str(folder / "trace")}}
    values = merge(merge(yaml.safe_load((SHIPPED / "twin.yaml").read_text()), base), changes)
    (folder / "rig.yaml").write_text(yaml.safe_dump(values, sort_keys=False))
    return folder / "rig.yaml"


def trace(folder, *events):
    """What the twin's own control box saw."""
    lines = map(json.loads, (folder / "trace").read_text().splitlines())
    return [each for each in lines if not events or each["event"] in events]


class ManualClock(Clock):
    def __init__(self):
        self.time, self._tasks = 0.0, []

    def now(self):
        return self.time

    def epoch(self):
        return 1_800_000_000 + self.time

    def every(self, period, task, first=None):
        due = self.time + (period if first is None else first)
        entry = {"due": due, "period": period, "task": task, "busy": False}
        self._tasks = [*(each for each in self._tasks if each["due"] < float("inf")), entry]
        return lambda: entry.update(due=float("inf"))

    def sleep(self, seconds):
        end = self.time + seconds
        while due := [each for each in self._tasks if each["due"] <= end and not each["busy"]]:
            entry = min(due, key=lambda each: each["due"])
            self.time = max(self.time, entry["due"])
            entry.update(due=self.time + entry["period"], busy=True)
            try:
                entry["task"]()
            finally:
                entry["busy"] = False
        self.time = max(self.time, end)

    def silence_heartbeats(self):
        """As if every job had been killed."""
        for each in self._tasks:
            if each["task"].__name__ == "beat":
                each["due"] = float("inf")


class Bench:
    """A station, and one job that holds it."""

    def __init__(self, folder, **changes):
        self.folder, self.rig = folder, load_rig(rig_file(folder, **changes))
        self.clock = ManualClock()
        self.station = Station(self.clock)
        self.job = ExitStack()
        self.client = self.job.enter_context(reserve(self.station, self.rig, "test", self.clock))
        self.ticket = self.client.ticket

    def open(self):
        self.devices = self.station.open(self.ticket, 32)
        self.twin = self.station._tenancy.twin
        return self

    def armed(self):
        self.open().station.arm(self.ticket)
        return self

    def staged(self, **task):
        """A case, with the arm at its start."""
        (case,) = making.cases(1, task=making.PLAIN | {"naming": {"colour": 1}} | task)
        case = on_rig(
            case, task_of(case), self.rig.seen_as(("wrist", "front"), 32), self.rig.limits
        )
        start = start_of(case)
        self.client.perform("reset", lambda at: travel(at, start.tcp, start.gripper, None))
        self.station.stage(self.ticket, case, Catalogue(), 1)
        return case

    def trace(self, *events):
        return trace(self.folder, *events)
