"""A job's hold on a rig: its ticket, its heartbeat and its numbered commands."""

import getpass
import os
import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.observation import ArmState
from rollyard.platform.core.progress import console
from rollyard.platform.robots.rizon import CONTROL_PERIOD
from rollyard.platform.worlds.real.clock import Clock
from rollyard.platform.worlds.real.control.moves import Leg, route
from rollyard.platform.worlds.real.control.station import Station
from rollyard.platform.worlds.real.rig_file import RigFile
from rollyard.platform.worlds.real.setpoints import Setpoints
from rollyard.platform.worlds.real.stops import LeaseError, Stop
from rollyard.platform.worlds.real.take import Footage, Frame

_HEARTBEAT, _QUEUE_POLL = 0.1, 0.25  # s
_HEAD_START = 0.2  # s that a scripted move has to reach the rig


class Stopped(RollyardError):
    def __init__(self, stop: Stop) -> None:
        super().__init__(f"The rig stopped ({stop}).")
        self.stop = stop


class Client:
    """No call here is ever repeated. One that fails has ended its take."""

    def __init__(self, station: Station, ticket: str, rig: RigFile, clock: Clock) -> None:
        self.station, self.ticket, self.rig, self.clock = station, ticket, rig, clock
        self._commands, self._start = 0, 0.0

    @property
    def time(self) -> float:
        """Since the take began, by the rig's last word. No two machines' clocks are compared."""
        return self.clock.now() - self._start

    def begin(self, take: str) -> Frame[np.ndarray]:
        self._commands = 0
        footage = self._heard(self.station.begin(self.ticket, take))
        if footage.stop:
            raise Stopped(footage.stop)
        return footage.frames[0]

    def follow(self, path: Setpoints, until: float) -> float:
        """Gives the time of its arrival, in seconds since 1970."""
        self._commands += 1
        return self.station.follow(self.ticket, self._commands - 1, path, until)

    def footage(self, until: float) -> Footage:
        return self._heard(self.station.footage(self.ticket, round(until / CONTROL_PERIOD) + 1))

    def rest(self) -> Stop | None:
        return self.station.rest(self.ticket)

    def perform(
        self, take: str, legs: Callable[[ArmState], list[Leg]]
    ) -> tuple[Setpoints, list[Frame[np.ndarray]]]:
        """A scripted move from wherever the arm is, through the same checks as a policy's."""
        first = self.begin(take)
        state = first.reading.state
        path = route(state, legs(state), self.time + _HEAD_START, self.rig)
        self.follow(path, path.times[-1])
        frames = self.footage(path.times[-1]).frames
        if stop := self.rest():
            raise Stopped(stop)
        return path, [first, *frames]

    def _heard(self, footage: Footage) -> Footage:
        self._start = self.clock.now() - footage.time
        return footage


@contextmanager
def reserve(station: Station, rig: RigFile, purpose: str, clock: Clock) -> Iterator[Client]:
    """Waits in the queue for as long as it takes."""
    ticket, said = secrets.token_hex(16), ""
    who = f"{getpass.getuser()} on {socket.gethostname()}, process {os.getpid()}: {purpose}"

    def beat() -> None:
        with suppress(LeaseError):  # the job's next command says so
            station.beat(ticket)

    try:
        while not (standing := station.request(ticket, who, rig)).yours:
            news = (
                f"Waiting for rig {rig.name}, which is held by {standing.holder or 'nobody'}. "
                f"Others ahead in the queue: {len(standing.waiting)}."
            )
            if news != said and standing.holder:
                console.print(said := news)
            clock.sleep(_QUEUE_POLL)

        end_heartbeat = clock.every(_HEARTBEAT, beat)
        try:
            yield Client(station, ticket, rig, clock)
        finally:
            end_heartbeat()
    finally:
        with suppress(LeaseError):
            station.release(ticket)
