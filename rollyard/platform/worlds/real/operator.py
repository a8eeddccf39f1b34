"""The person at the rig, or for a twin the script that stands in for one."""

import getpass
import sys
import termios

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.progress import console, warn
from rollyard.platform.worlds.real.client import Client
from rollyard.platform.worlds.real.stops import LeaseError

_ARMING = (
    "Clear the workspace, take anything out of the gripper, and keep a hand on the emergency "
    "stop. The arm and the gripper will move."
)


class Paused(RollyardError):
    def __init__(self) -> None:
        super().__init__("The operator quit, or nobody is at this terminal. Nothing is moving.")


class Operator:
    def __init__(self, client: Client, attended: bool) -> None:
        """A real rig is always attended."""
        self._client = client
        self.present = attended or not client.rig.twin
        self.name = getpass.getuser() if self.present else "the twin's script"

    def confirm(self, text: str, word: str) -> None:
        """It takes a word, so that a stray Enter starts nothing."""
        if self.present:
            self._choose(f"{text}\nType {word}, or quit: ", word)

    def agrees(self, question: str) -> bool:
        return self._choose(f"{question} Type yes or no: ", "yes", "no") == "yes"

    def clear(self) -> bool:
        """Whether there was anything to clear."""
        if not (stop := self._client.station.look(self._client.ticket)):
            return False
        self.confirm(
            f"The rig stopped ({stop}). Find the cause, and release the emergency stop.", "clear"
        )
        self._mend()
        self._client.station.clear(self._client.ticket)
        return True

    def arm(self, retry: bool = True) -> float | None:
        """Gives the gripper's stroke (m), unless it was armed already. A script clears nothing."""
        station, ticket = self._client.station, self._client.ticket
        while not station.standing(self._client.rig).armed:
            try:
                if self.present:
                    self.clear()
                self.confirm(_ARMING, "arm")
                self._mend()
                return station.arm(ticket)
            except RollyardError as error:
                if isinstance(error, Paused | LeaseError) or not (retry and self.present):
                    raise
                warn(str(error))
        return None

    def _mend(self) -> None:
        if self._client.rig.twin:
            self._client.station.mend(self._client.ticket)

    def _choose(self, prompt: str, *words: str) -> str:
        while True:
            if sys.stdin.isatty():
                termios.tcflush(sys.stdin, termios.TCIFLUSH)  # nothing typed ahead counts
            console.print(prompt, end="")
            line = sys.stdin.readline()
            if (answer := line.strip().lower()) in words:
                return answer
            if not line or answer in ("quit", "q"):
                console.print()
                raise Paused
