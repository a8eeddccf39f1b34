"""The rig's control loop and watchdog. It runs on the machine that is wired to the arm."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.robots.rizon import CONTROL_PERIOD
from rollyard.platform.worlds.real.clock import Clock
from rollyard.platform.worlds.real.control import guard
from rollyard.platform.worlds.real.control.logbook import Logbook
from rollyard.platform.worlds.real.devices.flexiv import FlexivArm, Reading
from rollyard.platform.worlds.real.devices.realsense import Cameras, Shot
from rollyard.platform.worlds.real.rig_file import RigFile
from rollyard.platform.worlds.real.setpoints import Setpoints
from rollyard.platform.worlds.real.stops import LATCHING, Cause, Hazard, Stop
from rollyard.platform.worlds.real.take import TICK, Frame, TruthRow


@dataclass
class Take:
    """One stretch of control from standstill to standstill: a trial, or a scripted move."""

    name: str
    start: float  # on the clock's `now`
    path: Setpoints
    due: float  # s since the start, by which the next command must have come
    last_tick: float = 0.0
    commands: int = 0
    sampled: int = 0
    unread: list[Frame[Shot]] = field(default_factory=list)
    read: int = 0
    stop: Stop | None = None
    rested: bool = False


class Controller:
    """It begins disarmed, and any stop disarms it. One thread at a time may call it."""

    def __init__(
        self,
        rig: RigFile,
        arm: FlexivArm,
        cameras: Cameras,
        logbook: Logbook,
        clock: Clock,
        witness: Callable[[], TruthRow] | None = None,
    ) -> None:
        self._rig, self._limits, self._clock, self._witness = rig, rig.limits, clock, witness
        self._arm, self._cameras, self._logbook = arm, cameras, logbook
        self.latched = logbook.latched
        self.armed = self.moving = False
        self.take: Take | None = None

    def look(self) -> Stop | None:
        """The stop that a person must clear first, which may be a fault that the arm has now."""
        if not self.latched:
            self._guarded(lambda: self._arm.require_healthy(enabled=False))
        return self.latched

    def arm(self) -> float:
        """Gives the gripper's stroke (m)."""
        self._require_still()
        if latched := self.look():
            raise RollyardError(
                f"The rig stopped ({latched}). A person must look it over, then run "
                "`rollyard robot clear`."
            )

        stroke = self._arm.enable()
        reading = self._arm.read()
        try:
            guard.check_arm(reading, reading.state.tcp, self._limits)
        except Hazard as hazard:
            raise RollyardError(f"Cannot arm the rig: {hazard}. Jog the arm clear.") from None
        self.armed = True
        return stroke

    def clear(self) -> None:
        self._require_still()
        self._arm.clear_fault()
        self._logbook.unlatch()
        self.latched = None

    def begin(self, name: str) -> Take:
        """Hold the present pose under control, and take frame 0. The take may end at once."""
        self._require_still()
        if not self.armed:
            raise RollyardError("The rig is not armed. An operator must arm it.")
        idle = Setpoints(np.zeros(0), np.zeros((0, 7)), np.zeros(0))
        take = self.take = Take(name, self._clock.now(), idle, self._limits.plan_timeout)
        self.moving = True

        def start() -> None:
            self._arm.require_healthy()
            self._arm.engage()
            state = self._arm.read().state
            take.start, take.path = self._clock.now(), Setpoints.holding(state.tcp, state.gripper)
            self._watch(take, 0.0)

        self._guarded(start)
        return take

    def follow(self, number: int, path: Setpoints, until: float) -> None:
        """Replace the set-points from the first of these on. The next command follows `until`."""

        def accept(take: Take) -> None:
            if number != take.commands:
                raise Hazard(Cause.BAD_COMMAND, f"command {number} came for {take.commands}")
            self._require_timely(take)
            guard.check_form(path)
            if not path.times[0] <= until <= path.times[-1]:
                raise Hazard(Cause.BAD_COMMAND, "a command must end among its own set-points")
            joined = take.path.then(path)
            guard.check_path(joined, self._limits, self._rig.gripper.stroke)
            take.path, take.due = joined, until + self._limits.plan_timeout
            take.commands += 1

        if self.moving and (take := self.take):
            self._guarded(lambda: accept(take))

    def tick(self, silence: float) -> None:
        """`silence` is the client's (s)."""
        if self.moving and (take := self.take):
            self._guarded(lambda: self._watch(take, silence))
        else:
            self._guarded(self._stand_by)

    def rest(self) -> None:
        """End the take in good order. The rig stays armed."""
        if self.moving and self.take:
            self.moving = False
            try:
                self._arm.stop()
                self.take.rested = True
            except Hazard as hazard:
                self.moving = True
                self.halt(hazard.cause, "the arm would not come to rest")

    def halt(self, cause: Cause, detail: str) -> None:
        seen, began, braking = self._clock.epoch(), self._clock.now(), None
        take = self.take if self.moving else None
        self.armed = self.moving = False
        try:
            if take:
                self._arm.stop()
            braking = self._clock.now() - began
        except Hazard as hazard:
            detail = f"{detail}. {hazard}"
            cause = cause if cause in LATCHING else hazard.cause

        stop = Stop(
            cause=cause, detail=detail, take=take.name if take else "", at=seen, braking=braking
        )
        if cause in LATCHING:
            self.latched = stop
        if take:
            take.stop = stop
        self._logbook.note(stop)

    def _stand_by(self) -> None:
        self._cameras.poll()
        if self.armed:
            self._arm.require_healthy()

    def _watch(self, take: Take, silence: float) -> None:
        self._arm.require_healthy()
        time = self._clock.now() - take.start
        # After a stall of this process, the other clocks have run out through no fault of theirs.
        if (gap := time - take.last_tick) > self._limits.client_timeout:
            raise Hazard(Cause.RIG_LOST, f"the control loop stalled for {gap:.2f} s")
        take.last_tick = time
        if silence > self._limits.client_timeout:
            raise Hazard(Cause.CLIENT_LOST, f"no heartbeat for {silence:.2f} s")
        self._require_timely(take)

        views, reading = self._cameras.views(), self._arm.read()
        target = take.path.pose_at(time + self._rig.arm.lead)
        guard.check_arm(reading, target, self._limits)
        if take.commands:
            self._arm.move(target, take.path.opening_at(time))
        while take.sampled * CONTROL_PERIOD <= time + TICK / 2:
            self._sample(take, reading, views)

    def _sample(self, take: Take, reading: Reading, views: Mapping[str, Shot]) -> None:
        truth = self._witness() if self._witness else None
        times = {name: shot.time for name, shot in views.items()}
        take.unread.append(Frame(self._clock.epoch(), reading, views, times, truth))
        take.sampled += 1

    def _require_timely(self, take: Take) -> None:
        if self._clock.now() - take.start > take.due:
            timeout = self._limits.plan_timeout
            raise Hazard(Cause.LATE_PLAN, f"no plan came within {timeout:g} s of its observation")

    def _require_still(self) -> None:
        if self.moving:
            raise RollyardError("The arm is under way. End that take first.")

    def _guarded(self, action: Callable[[], None]) -> None:
        try:
            action()
        except Hazard as hazard:
            self.halt(hazard.cause, hazard.detail)
        except Exception as error:  # whatever went wrong, the arm must not go on unwatched
            if self.armed:
                self.halt(Cause.RIG_LOST, f"{type(error).__name__}: {error}")
