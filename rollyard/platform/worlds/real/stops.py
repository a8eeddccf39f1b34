"""Why a rig stopped."""

from enum import StrEnum

from rollyard.platform.core.config import Config
from rollyard.platform.core.errors import RollyardError


class Cause(StrEnum):
    OUT_OF_BOUNDS = "out_of_bounds"
    STEP = "step"
    SPEED = "speed"
    FORCE = "force"
    NOT_A_NUMBER = "not_a_number"
    LATE_PLAN = "late_plan"
    CAMERA_LOST = "camera_lost"
    CAMERA_SKEW = "camera_skew"
    CLIENT_LOST = "client_lost"
    INTERRUPTED = "interrupted"
    ARM_FAULT = "arm_fault"
    EMERGENCY_STOP = "emergency_stop"
    BAD_COMMAND = "bad_command"  # repeated, out of order or of the wrong shape
    POLICY_RESTARTED = "policy_restarted"
    RIG_LOST = "rig_lost"  # its process died, stalled or met an error


# What the policy asked for broke a limit.
OF_THE_POLICY = (Cause.OUT_OF_BOUNDS, Cause.STEP, Cause.SPEED, Cause.FORCE, Cause.NOT_A_NUMBER)
# Nothing can arm the rig until a person has cleared these.
LATCHING = (Cause.ARM_FAULT, Cause.EMERGENCY_STOP)


class Stop(Config):
    format_version: int = 1
    cause: Cause
    detail: str
    take: str = ""
    """The movement that was under way."""
    at: float
    """When the cause was seen, in seconds since 1970."""
    braking: float | None = None
    """From then until the arm reported a standstill (s). None if it did not report one."""

    def __str__(self) -> str:
        return f"{self.cause.replace('_', ' ')}: {self.detail}"


class Hazard(RollyardError):
    """The arm must stop."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(cause, detail)
        self.cause, self.detail = cause, detail

    def __str__(self) -> str:
        return self.detail


class LeaseError(RollyardError):
    """The caller does not hold the rig, or can no longer reach it."""
