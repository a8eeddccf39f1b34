"""What a robot senses and what it is told to do. Poses are `T_base_tcp`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

_NONE = np.empty(0)


@dataclass(frozen=True, slots=True)
class ArmState:
    """The robot at one instant, measured or commanded. Its embodiment says which fields it has.

    With E arms, `tcp` is `[E, 7]`, `gripper` is `[E]`, and their joints lie end to end.
    """

    joints: np.ndarray  # [J], rad
    tcp: np.ndarray  # [7], metres then quaternion w, x, y, z; or empty
    gripper: Any  # opening, m
    # Of a command, at a control rate above the frame rate: the set-points since the last frame.
    via: np.ndarray | None = None  # [K, J + E], joints then openings
    vector: np.ndarray | None = None  # its other channels, end to end

    @classmethod
    def of_vector(cls, numbers: ArrayLike) -> Self:
        """The state or the action of a robot whose channels are all in `vector`."""
        return cls(_NONE, _NONE, 0.0, None, np.array(numbers))

    @property
    def arms(self) -> list["ArmState"]:
        """Each one by itself."""
        if self.tcp.ndim == 1:
            return [self]
        parts = zip(np.split(self.joints, len(self.tcp)), self.tcp, self.gripper, strict=True)
        return [ArmState(joints, tcp, float(opening)) for joints, tcp, opening in parts]

    @property
    def knot(self) -> np.ndarray:
        return np.append(self.joints, self.gripper)


@dataclass(frozen=True, slots=True)
class Observation:
    """All that a world shows to a policy."""

    time: float  # s since the reset
    views: Mapping[str, np.ndarray]  # name -> uint8 RGB [H, W, 3]; empty if nothing was drawn
    state: ArmState  # measured
    commanded: ArmState  # the set-point or action that led here
    reference: np.ndarray | None = None  # at a reset: the picture that the instruction points to
    ended: bool = False  # the world has ended the rollout by itself
    native: Any = None  # the environment's own observation, for its teacher and for `act`
