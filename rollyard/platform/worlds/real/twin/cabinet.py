"""The twin's control box: its mode and faults, and its physics kept in step with the clock."""

import json
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import RLock

import numpy as np
from flexivrdk import Mode, OperationalStatus

from rollyard.platform.storage.files import writing_to
from rollyard.platform.worlds.real.clock import Clock
from rollyard.platform.worlds.real.rig_file import RigFile, TwinFault
from rollyard.platform.worlds.real.twin.physics import STEP, ArmPhysics

_BRAKE_RELEASE = 0.2  # s
_CATCH_UP = 1.0  # s; after a longer stall, the twin's world skips the rest
_REMEMBERED = 20  # steps of the physics, for the cameras to look back on
_PUSH, _PUSH_TIME = 1.5, 0.1  # times limits.max_force; s


class Cabinet:
    def __init__(self, rig: RigFile, physics: ArmPhysics, clock: Clock) -> None:
        assert rig.twin
        self.rig, self.physics, self.clock = rig, physics, clock
        self.mode, self.tool = Mode.IDLE, "Flange"
        self.connected, self.estop, self.fault, self.camera_frozen = True, False, False, False
        self.zeroed = False
        self.faults: list[TwinFault] = []  # those that have yet to strike
        self.first_command: float | None = None

        self._lock, self._time = RLock(), clock.now()
        self._ready_at, self._push_ends = np.inf, 0.0
        self._past: deque[tuple[float, np.ndarray]] = deque(maxlen=_REMEMBERED)
        self._trace = Path(rig.twin.trace).expanduser() if rig.twin.trace else None
        self.note("connect")

    @contextmanager
    def now(self) -> Iterator[ArmPhysics]:
        """The physics, brought up to the present."""
        with self._lock:
            self._time = max(self._time, self.clock.now() - _CATCH_UP)
            while self._time + STEP <= self.clock.now() + 1e-9:
                self._time += STEP
                self._step()
            yield self.physics

    def replace(self, physics: ArmPhysics) -> None:
        with self.now():
            self.physics = physics
            self._past.clear()

    def pose_at(self, time: float) -> np.ndarray:
        """The whole scene's `qpos` at a moment just past."""
        with self.now() as physics:
            present = (self._time, physics.simulation.data.qpos.copy())
            return min([*self._past, present], key=lambda each: abs(each[0] - time))[1]

    @property
    def status(self) -> OperationalStatus:
        with self.now():
            if self.estop:
                return OperationalStatus.ESTOP_NOT_RELEASED
            if self.fault:
                return OperationalStatus.MINOR_FAULT
            if self._ready_at == np.inf:
                return OperationalStatus.NOT_ENABLED
            ready = self.clock.now() >= self._ready_at
            return OperationalStatus.READY if ready else OperationalStatus.RELEASING_BRAKE

    def enable(self) -> None:
        if not self.fault:
            self._ready_at = min(self._ready_at, self.clock.now() + _BRAKE_RELEASE)

    def strike(self, kind: str) -> None:
        self.note("fault", kind=kind)
        self.estop |= kind == "emergency_stop"
        self.fault |= kind == "arm_fault"
        self.connected &= kind != "disconnect"
        self.camera_frozen |= kind == "camera_frozen"
        if kind == "push":
            self.physics.push = np.array([0, 0, _PUSH * self.rig.limits.max_force])
            self._push_ends = self._time + _PUSH_TIME
        elif kind != "camera_frozen":  # the arm's own controller stops it
            self.mode, self.physics.target, self._ready_at = Mode.IDLE, None, np.inf

    def note(self, event: str, **facts: object) -> None:
        if self._trace:
            line = json.dumps({"at": self.clock.epoch(), "event": event} | facts)
            with writing_to(self._trace), self._trace.open("a") as stream:
                stream.write(f"{line}\n")

    def _step(self) -> None:
        physics = self.physics
        for fault in [*self.faults] if self.first_command is not None else ():
            if self._time - (self.first_command or 0) >= fault.after:
                self.faults.remove(fault)
                self.strike(fault.kind)
        if self._time >= self._push_ends:
            physics.push[:] = 0

        physics.step()
        self._past.append((self._time, physics.simulation.data.qpos.copy()))
        if physics.out_of_reach:
            physics.out_of_reach = False
            self.strike("arm_fault")
        if self._trace and not physics.still:
            at = self.clock.epoch() - (self.clock.now() - self._time)
            speed = float(np.linalg.norm(physics.velocity))
            self.note("moving", at=at, tcp=physics.state.tcp[:3].tolist(), speed=speed)
