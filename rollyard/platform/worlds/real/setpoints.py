"""Timed set-points for the TCP and the gripper: the one kind of motion that a rig takes."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True, slots=True)
class Setpoints:
    times: np.ndarray  # [K], s since the take began
    tcp: np.ndarray  # [K, 7]
    gripper: np.ndarray  # [K], opening in m

    @classmethod
    def holding(cls, tcp: np.ndarray, opening: float) -> Self:
        return cls(np.zeros(1), tcp[None], np.array([opening]))

    def then(self, later: "Setpoints") -> "Setpoints":
        """The last of these set-points that comes before `later`, followed by `later`."""
        kept = np.flatnonzero(self.times < later.times[0] - 1e-6)[-1:]
        return Setpoints(
            np.concatenate([self.times[kept], later.times]),
            np.concatenate([self.tcp[kept], later.tcp]),
            np.concatenate([self.gripper[kept], later.gripper]),
        )

    def pose_at(self, time: float) -> np.ndarray:
        """Beyond either end, the pose at that end. The control loop has no time for a `Slerp`."""
        after = int(self.times.searchsorted(time))
        if after in (0, len(self.times)):
            return self.tcp[min(after, len(self.times) - 1)]
        start, end = self.times[after - 1 : after + 1]
        return between(self.tcp[after - 1], self.tcp[after], (time - start) / (end - start))

    def opening_at(self, time: float) -> float:
        """The next one due. A gripper is given a goal, and makes its own way there."""
        return float(self.gripper[min(int(self.times.searchsorted(time)), len(self.times) - 1)])


def between(start: np.ndarray, end: np.ndarray, share: float) -> np.ndarray:
    """A pose on the way, turning the short way round."""
    if start[3:] @ end[3:] < 0:
        end = end * (1, 1, 1, -1, -1, -1, -1)
    pose = start + share * (end - start)
    pose[3:] /= np.linalg.norm(pose[3:])
    return pose
