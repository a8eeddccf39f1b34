"""Who holds a rig, and who waits for it."""

from dataclasses import dataclass
from threading import Lock

from rollyard.platform.worlds.real.clock import Clock
from rollyard.platform.worlds.real.stops import LeaseError


@dataclass
class _Claim:
    who: str
    patience: float  # s of silence that end it
    heard: float


class Lease:
    """First come, first served. A ticket is a job's secret, and is never held twice."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._lock = clock, Lock()
        self._claims: dict[str, _Claim] = {}  # in order of arrival
        self._spent: set[str] = set()
        self.ticket: str | None = None  # the holder's

    def queue(self, ticket: str, who: str, patience: float) -> bool:
        """Join the queue, or keep one's place in it. True if the rig is free and one is first."""
        with self._lock:
            if ticket in self._spent:
                raise _lost()
            now = self._clock.now()
            self._claims.setdefault(ticket, _Claim(who, patience, now)).heard = now
            self._drop_the_silent()
            return self.ticket is None and next(iter(self._claims)) == ticket

    def grant(self, ticket: str) -> None:
        self.ticket = ticket

    def require(self, ticket: str) -> None:
        if ticket != self.ticket or self.expired:
            raise _lost()

    def renew(self, ticket: str) -> None:
        with self._lock:
            if ticket == self.ticket:
                self._claims[ticket].heard = self._clock.now()

    def leave(self, ticket: str) -> None:
        with self._lock:
            self._claims.pop(ticket, None)
            if ticket == self.ticket:
                self._spent.add(ticket)
                self.ticket = None

    @property
    def holder(self) -> str | None:
        holder = self._claims.get(self.ticket or "")
        return holder.who if holder else None

    @property
    def silence(self) -> float:
        """The holder's (s)."""
        holder = self._claims.get(self.ticket or "")
        return self._clock.now() - holder.heard if holder else 0.0

    @property
    def expired(self) -> bool:
        holder = self._claims.get(self.ticket or "")
        return bool(holder and self.silence > holder.patience)

    def waiting(self, before: str | None = None) -> list[str]:
        with self._lock:
            self._drop_the_silent()
            tickets = [each for each in self._claims if each != self.ticket]
            count = tickets.index(before) if before in tickets else None
            return [self._claims[each].who for each in tickets[:count]]

    def _drop_the_silent(self) -> None:
        """The holder stays until its arm has been stopped."""
        for ticket, claim in [*self._claims.items()]:
            if ticket != self.ticket and self._clock.now() - claim.heard > claim.patience:
                del self._claims[ticket]


def _lost() -> LeaseError:
    return LeaseError(
        "This job does not hold the rig: its lease ran out. Run the same command again."
    )
