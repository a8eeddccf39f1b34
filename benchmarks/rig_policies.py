"""Policies that sweep the hand at 0.2 m/s, and misbehave in their third round."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rollyard import Decision, Plan, Request, Status

STRUCK = "struck"  # a file in the current folder, with the time of each misdeed
_STEP, _ROUNDS = 0.02, 12


class Sweep:
    def __init__(self) -> None:
        self._heading, self._rounds = 1.0, 0

    def decide(self, requests: Sequence[Request]) -> list[Decision]:
        (request,) = requests
        here = request.observation.commanded.tcp[:3]
        self._rounds = self._rounds + 1 if request.history else 1
        if self._rounds == 1 or abs(here[1]) > 0.14:
            self._heading = -1.0 if here[1] > 0 else 1.0
        if self._rounds > _ROUNDS:
            return [Decision(Status.COMPLETE)]

        positions = here + np.outer(np.arange(2, 10), (0, self._heading * _STEP, 0))
        positions[:, 1] = positions[:, 1].clip(-0.3, 0.3)
        if self._rounds == 3:
            with Path(STRUCK).open("a") as stream:
                stream.write(f"{time.time()}\n")
        if self._rounds >= 3:
            self.spoil(positions)
        return [Decision(Status.EXECUTE, Plan.top_down(positions, 0, 0.1))]

    def spoil(self, positions: np.ndarray) -> None:
        """A sound policy leaves them alone."""


class Late(Sweep):
    def spoil(self, positions: np.ndarray) -> None:
        time.sleep(2)


class NotANumber(Sweep):
    def spoil(self, positions: np.ndarray) -> None:
        positions[3, 0] = np.nan


class OutsideTheRigsBox(Sweep):
    """Within Sys0's box and speed, so that only the rig can refuse it."""

    def spoil(self, positions: np.ndarray) -> None:
        positions[:, 2] = np.minimum(positions[0, 2] + 0.06 * np.arange(8), 0.5)


class OutsideSys0sBox(Sweep):
    def spoil(self, positions: np.ndarray) -> None:
        positions[-1, 0] = 2
