"""All that happens on a rig's machine: the lease, and the devices while a job holds it.

The rig's actor is this class. Its methods are called from many threads.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import RLock
from typing import TYPE_CHECKING

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.worlds.real.clock import Clock
from rollyard.platform.worlds.real.control.lease import Lease
from rollyard.platform.worlds.real.control.logbook import Commissioning, Logbook
from rollyard.platform.worlds.real.rig_file import RigFile
from rollyard.platform.worlds.real.setpoints import Setpoints
from rollyard.platform.worlds.real.stops import Cause, Stop
from rollyard.platform.worlds.real.take import TICK, Devices, Footage, Standing

if TYPE_CHECKING:
    from rollyard.platform.worlds.real.control.open_rig import OpenRig
    from rollyard.platform.worlds.real.twin.twin import Twin

_POLL = 0.005  # s
_FILM_PERIOD = 1 / 30  # s


@dataclass
class _Tenancy:
    rig: RigFile
    logbook: Logbook
    twin: "Twin | None" = None
    open: "OpenRig | None" = None


class Station:
    def __init__(self, clock: Clock | None = None) -> None:
        self._clock = clock or Clock()
        self._lease = Lease(self._clock)
        self._tenancy: _Tenancy | None = None
        self._hands = RLock()  # on the devices. A heartbeat never waits for it.
        self._clock.every(TICK, self._tick)
        # A GL context belongs to one thread, so this one draws for every twin in turn.
        self._clock.every(_FILM_PERIOD, self._film)

    def request(self, ticket: str, who: str, rig: RigFile) -> Standing:
        """Call it until the rig is yours. A job that stops calling loses its place."""
        if self._lease.queue(ticket, who, rig.limits.lease_time):
            with self._hands:
                if not self._tenancy and (logbook := Logbook(rig)).take(who):
                    self._tenancy = _Tenancy(rig, logbook)
                    self._lease.grant(ticket)
        return self.standing(rig, ticket)

    def standing(self, rig: RigFile, ticket: str | None = None) -> Standing:
        logbook, tenancy = Logbook(rig), self._tenancy
        return Standing(
            holder=logbook.holder() or self._lease.holder,
            waiting=self._lease.waiting(ticket),
            armed=bool(tenancy and tenancy.open and tenancy.open.controller.armed),
            latched=logbook.latched,
            yours=bool(ticket) and ticket == self._lease.ticket,
        )

    def last_stop(self, rig: RigFile, take: str | None = None) -> Stop | None:
        return Logbook(rig).last_stop(take)

    def commissioning(self, rig: RigFile) -> Commissioning | None:
        return Logbook(rig).commissioning

    def beat(self, ticket: str) -> None:
        self._lease.require(ticket)
        self._lease.renew(ticket)

    def release(self, ticket: str) -> None:
        if ticket == self._lease.ticket:
            with self._hands:
                self._evict(ticket, Cause.INTERRUPTED, "the job ended while the arm was moving")
        self._lease.leave(ticket)

    def open(self, ticket: str, image_size: int) -> Devices:
        """Connect, which moves nothing."""
        with self._holding(ticket) as tenancy:
            try:
                from rollyard.platform.worlds.real.control.open_rig import OpenRig
                from rollyard.platform.worlds.real.twin.twin import Twin
            except ImportError as error:
                raise RollyardError(
                    f"The rig's machine cannot load its drivers ({error}). There, install "
                    "rollyard[robot], and on Debian libusb-1.0-0."
                ) from None
            if not tenancy.open:
                rig, logbook, clock = tenancy.rig, tenancy.logbook, self._clock
                tenancy.twin = Twin(rig, clock) if rig.twin else None
                try:
                    tenancy.open = OpenRig(rig, tenancy.twin, image_size, logbook, clock)
                except RollyardError as error:
                    raise (tenancy.twin and tenancy.twin.problem) or error from None
            return tenancy.open.devices()

    def look(self, ticket: str) -> Stop | None:
        with self._driving(ticket) as rig:
            return rig.controller.look()

    def arm(self, ticket: str) -> float:
        with self._driving(ticket) as rig:
            return rig.controller.arm()

    def clear(self, ticket: str) -> None:
        with self._driving(ticket) as rig:
            rig.controller.clear()

    def commission(self, ticket: str, record: Commissioning) -> None:
        with self._holding(ticket) as tenancy:
            tenancy.logbook.commission(record)

    def frame_counts(self, ticket: str) -> dict[str, int]:
        with self._driving(ticket) as rig:
            rig.cameras.poll()
            return {name: each.count for name, each in rig.cameras.streams.items()}

    def stage(self, ticket: str, case: SceneCase, catalogue: Catalogue, attempt: int) -> None:
        """Do for a twin what the operator does for a real table."""
        with self._holding(ticket) as tenancy:
            assert tenancy.twin
            tenancy.twin.stage(case, catalogue, attempt)

    def mend(self, ticket: str) -> None:
        with self._holding(ticket) as tenancy:
            assert tenancy.twin
            tenancy.twin.mend()

    def begin(self, ticket: str, take: str) -> Footage:
        with self._driving(ticket) as rig:
            rig.controller.begin(take)
        return self.footage(ticket, 1)

    def follow(self, ticket: str, number: int, path: Setpoints, until: float) -> float:
        """Gives the time of its arrival, in seconds since 1970."""
        with self._driving(ticket) as rig:
            rig.controller.follow(number, path, until)
            return self._clock.epoch()

    def footage(self, ticket: str, frames: int) -> Footage:
        """The take's unread frames, once it has `frames` in all or has ended."""
        self._lease.require(ticket)
        rig = self._tenancy.open if self._tenancy else None
        assert rig and rig.controller.take, "`begin` comes first"
        take, found = rig.controller.take, []
        while True:
            stop, ended = take.stop, take.rested
            while take.unread and take.read < frames:
                found.append(rig.develop(take.unread.pop(0)))
                take.read += 1
            if stop or ended or take.read >= frames:
                return Footage(found, self._clock.now() - take.start, stop)
            self._clock.sleep(_POLL)

    def rest(self, ticket: str) -> Stop | None:
        """End the take. Gives the stop that had ended it already, if any."""
        with self._driving(ticket) as rig:
            rig.controller.rest()
            return rig.controller.take.stop if rig.controller.take else None

    def halt(self, ticket: str, cause: Cause, detail: str) -> Stop | None:
        with self._driving(ticket) as rig:
            if rig.controller.moving:
                rig.controller.halt(cause, detail)
            return rig.controller.take.stop if rig.controller.take else None

    @contextmanager
    def _holding(self, ticket: str) -> Iterator[_Tenancy]:
        """The ticket is checked with the devices in hand, so it cannot expire half-way."""
        with self._hands:
            self.beat(ticket)
            assert self._tenancy
            try:
                yield self._tenancy
            finally:
                self._lease.renew(ticket)  # an SDK call may have kept the heartbeats out

    @contextmanager
    def _driving(self, ticket: str) -> Iterator["OpenRig"]:
        with self._holding(ticket) as tenancy:
            assert tenancy.open, "`open` comes first"
            yield tenancy.open

    def _tick(self) -> None:
        with self._hands:
            if self._tenancy and self._tenancy.open:
                self._tenancy.open.controller.tick(self._lease.silence)
            if self._lease.expired and (ticket := self._lease.ticket):
                self._evict(ticket, Cause.CLIENT_LOST, "the job's lease ran out")

    def _film(self) -> None:
        if (tenancy := self._tenancy) and tenancy.twin:
            tenancy.twin.film()

    def _evict(self, ticket: str, cause: Cause, detail: str) -> None:
        """The next job gets the rig only once the arm is still and the devices are closed."""
        if ticket != self._lease.ticket or not (tenancy := self._tenancy):
            return
        try:
            if tenancy.open and tenancy.open.controller.moving:
                tenancy.open.controller.halt(cause, detail)
        finally:
            self._tenancy = None
            try:
                if tenancy.twin:
                    tenancy.twin.close()
                if tenancy.open:
                    tenancy.open.close()
            finally:
                tenancy.logbook.give_back()
                self._lease.leave(ticket)
