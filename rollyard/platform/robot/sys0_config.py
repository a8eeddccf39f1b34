"""Sys0's settings, apart from it so that reading a config loads no simulator."""

from pydantic import Field, PositiveFloat

from rollyard.platform.config import Config


class Sys0Config(Config):
    replan_steps: int = Field(4, ge=1, le=8)
    """Control periods executed between two decisions."""
    max_age: PositiveFloat = 0.5
    """The longest time from an observation to its plan's start (s)."""
    max_speed: PositiveFloat = 1.0
    """Of the TCP between waypoints (m/s)."""
    max_turn_rate: PositiveFloat = 6.0
    """Of the TCP between waypoints (rad/s)."""
    workspace_low: tuple[float, float, float] = (0.25, -0.4, -0.05)
    """The box that the TCP stays in, in the base frame (m)."""
    workspace_high: tuple[float, float, float] = (0.85, 0.4, 0.55)
