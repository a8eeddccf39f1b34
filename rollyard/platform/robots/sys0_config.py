"""Sys0's settings, apart from it so that reading a config loads no simulator."""

from typing import Literal

from pydantic import Field, PositiveFloat

from rollyard.platform.core.config import Config


class Sys0Config(Config):
    replan_steps: int = Field(4, ge=1, le=20)
    """Frames of 0.1 s between two decisions. A reply that takes longer stretches its round."""
    control_rate: Literal[10, 20, 50, 100] = 10
    """Set-points a second, whatever the spacing of a plan's waypoints."""
    max_age: PositiveFloat = 0.5
    """The longest time from an observation to its plan's start (s)."""
    max_drift: PositiveFloat = 0.1
    """From the TCP that the policy saw to the set-point at its plan's start (m)."""
    max_speed: PositiveFloat = 1.0
    """Of the TCP between waypoints (m/s)."""
    max_turn_rate: PositiveFloat = 6.0
    """Of the TCP between waypoints (rad/s)."""
    workspace_low: tuple[float, float, float] = (0.25, -0.4, -0.05)
    """The box that each TCP stays in, from its own arm's base (m)."""
    workspace_high: tuple[float, float, float] = (0.85, 0.4, 0.55)
