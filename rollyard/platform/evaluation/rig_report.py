"""What a run on a real rig or its twin says beside its rates."""

from typing import Literal

from pydantic import BaseModel

PROTOCOL, ATTEMPTS = "protocol.json", "attempts"


class StopRow(BaseModel):
    attempt: int
    trial: int
    """Both count from 1, in the order of running."""
    cause: str
    detail: str
    charged: bool
    """To the policy. If not, the trial was run again."""
    braking_s: float | None


class RigReport(BaseModel):
    twin: bool
    scored_by: Literal["judge", "physics"]
    trials: int
    to_run: int
    to_judge: int
    judges: list[str]
    judged: int
    same_as_physics: int | None
    """Of a twin's judged trials, those on whose success the judge and the simulator agree."""
    stops: list[StopRow]
    next: str | None
    """What to do. A run has no rates until this is None."""
