"""What a robot senses and what it is told to do. Poses are `T_base_tcp`."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

CONTROL_PERIOD = 0.1  # s between recorded frames, each of which has a set-point


@dataclass(frozen=True, slots=True)
class ArmState:
    """The arm at one instant, measured or commanded.

    An imported robot may have no joints, and no pose: `tcp` is then empty and `gripper` 0.
    """

    joints: np.ndarray  # [J], rad
    tcp: np.ndarray  # [7], metres then quaternion w, x, y, z
    gripper: float  # opening, m
    # Of a command, at a control rate above the frame rate: the set-points since the last frame.
    via: np.ndarray | None = None  # [K, J + 1], joints then opening
    vector: np.ndarray | None = None  # an imported robot's own state, or its action

    @property
    def knot(self) -> np.ndarray:
        return np.append(self.joints, self.gripper)


@dataclass(frozen=True, slots=True)
class Observation:
    """All that a world shows to a policy."""

    time: float  # s since the reset
    views: Mapping[str, np.ndarray]  # name -> uint8 RGB [H, W, 3]
    state: ArmState  # measured
    commanded: ArmState  # the set-point in force
    reference: np.ndarray | None = None  # at a reset: the picture that the instruction points to
