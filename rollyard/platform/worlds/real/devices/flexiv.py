"""A Flexiv arm and its gripper, through RDK 1.9. Every call that we make on it is in this file.

RDK's poses are `[x, y, z, qw, qx, qy, qz]` in metres, as ours are. Its `std::invalid_argument`
reaches Python as ValueError, and its `logic_error` and `runtime_error` both as RuntimeError.
RDK 1.9.0 and 1.9.1 name only the parameters of calls that have defaults, so the others are given
by position.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from rollyard.platform.core.config import Config
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.geometry.pose import angle_between
from rollyard.platform.core.observation import ArmState
from rollyard.platform.worlds.real.clock import Clock
from rollyard.platform.worlds.real.rig_file import RigFile
from rollyard.platform.worlds.real.stops import Cause, Hazard

_RDK = "1.9."
_ENABLE_TIME, _ZERO_TIME, _CLEAR_TIME = 20, 10, 30  # s
_GRIP_CHANGE = 0.002  # m: `Move` blocks, so smaller changes are not sent
_TCP_DISTANCE, _TCP_ANGLE = 0.001, 0.01  # m, rad
_STROKE_SHORTFALL = 0.002  # m


class ArmFacts(Config):
    """What the arm says of itself."""

    serial: str
    model: str
    software: str
    rdk: str
    T_flange_tcp: tuple[float, ...]
    tool_mass: float


@dataclass(frozen=True, slots=True)
class Reading:
    state: ArmState
    flange: np.ndarray  # T_base_flange
    force: np.ndarray  # [3], N on the TCP, along the base's axes
    speed: float  # of the TCP, m/s


class FlexivArm:
    def __init__(self, rdk: Any, rig: RigFile, posture: np.ndarray, clock: Clock) -> None:
        """Connects, and moves nothing. `rdk` is the `flexivrdk` module, or the twin's."""
        if not rdk.__version__.startswith(_RDK):
            raise RollyardError(
                f"flexivrdk {rdk.__version__} is installed. Install the {_RDK}x release that "
                "matches the arm's software."
            )
        self._rdk, self._rig, self._posture, self._clock = rdk, rig, posture, clock
        self._table = np.array([0, 0, rig.arm.table_height, 0, 0, 0, 0])
        self._has_gripper = False
        self._opening: float | None = None

        remedy = "Check the cable, its RDK licence, and that its software matches this RDK"
        with _calling(f"Cannot connect to {rig.arm.serial}", remedy):
            self._robot = rdk.Robot(
                robot_sn=rig.arm.serial,
                network_interface_whitelist=list(rig.arm.interfaces),
                verbose=False,
            )
            self._gripper = rdk.Gripper(self._robot)
            self._tool = rdk.Tool(self._robot)

    def facts(self) -> ArmFacts:
        """Refuses an arm or a tool other than the rig file's."""
        wanted = self._rig.arm
        with _calling("Cannot read the arm's description"):
            info, tools = self._robot.info(), self._tool.list()
            if wanted.tool not in tools:
                raise RollyardError(
                    f"The arm has no tool '{wanted.tool}', only {', '.join(tools)}. Correct "
                    "arm.tool, or add it in Flexiv Elements."
                )
            tool = self._tool.params(wanted.tool)

        if info.model_name.replace(" ", "") != wanted.model or info.DoF != len(self._posture):
            raise RollyardError(
                f"The arm is a {info.model_name} with {info.DoF} axes, not a {wanted.model} with "
                f"{len(self._posture)}. Correct arm.model or arm.serial."
            )
        if not same_pose(np.array(tool.tcp_location), np.array(wanted.T_flange_tcp)):
            raise RollyardError(
                f"Tool '{wanted.tool}' has its TCP at {np.round(tool.tcp_location, 4).tolist()}, "
                f"and arm.T_flange_tcp says {list(wanted.T_flange_tcp)}. Correct one of them."
            )
        return ArmFacts(
            serial=info.serial_num,
            model=info.model_name,
            software=info.software_ver,
            rdk=self._rdk.__version__,
            T_flange_tcp=tuple(round(each, 6) for each in tool.tcp_location),
            tool_mass=round(tool.mass, 4),
        )

    def require_healthy(self, enabled: bool = True) -> None:
        robot = self._robot
        if not robot.connected():
            raise Hazard(Cause.ARM_FAULT, "the connection to the arm was lost")
        if not robot.estop_released():
            raise Hazard(Cause.EMERGENCY_STOP, "the emergency stop is pressed")
        if robot.fault():
            raise Hazard(Cause.ARM_FAULT, f"the arm reports {self._status()}")
        if enabled and not robot.operational():
            raise Hazard(Cause.ARM_FAULT, f"the arm is not ready: {self._status()}")

    def clear_fault(self) -> None:
        with _calling("Cannot clear the fault"):
            if not self._robot.estop_released():
                raise RollyardError("The emergency stop is still pressed. Release it first.")
            if self._robot.fault() and not self._robot.ClearFault(timeout_sec=_CLEAR_TIME):
                raise RollyardError(
                    f"The arm still reports {self._status()}. See its log in Flexiv Elements; a "
                    "critical fault may need a power cycle."
                )

    def enable(self) -> float:
        """Release the brakes and ready the gripper, which may move it. Gives its stroke (m)."""
        with _calling("Cannot enable the arm"):
            self._robot.Enable()
            if not self._clock.wait_for(self._robot.operational, _ENABLE_TIME):
                raise RollyardError(
                    f"The arm did not become ready: {self._status()}. It must be in remote auto "
                    "mode."
                )
            self._robot.Stop()  # a tool can be switched only while the arm is idle
            self._tool.Switch(self._rig.arm.tool)
        stroke = self._ready_gripper()
        with _calling("Cannot zero the force sensor"):
            if self._robot.info().has_FT_sensor:
                self._zero_force_sensor()
        return stroke

    def engage(self) -> None:
        """Every stop leaves the arm idle, and a new mode forgets these settings."""
        limits, self._opening = self._rig.limits, None
        with _calling("Cannot start Cartesian control"):
            self._robot.SwitchMode(self._rdk.Mode.NRT_CARTESIAN_MOTION_FORCE)
            self._robot.SetForceControlAxis(enabled_axes=[False] * 6)
            self._robot.SetMaxContactWrench(
                [limits.contact_force] * 3 + [limits.contact_moment] * 3
            )
            self._robot.SetNullSpacePosture(self._posture.tolist())

    def read(self) -> Reading:
        states, width = self._robot.states(), self._gripper.states().width
        numbers = [*states.q, *states.tcp_pose, *states.tcp_vel, *states.ext_wrench_in_world, width]
        if not np.isfinite(numbers).all():
            raise Hazard(Cause.ARM_FAULT, "the arm reports a state that is not a number")
        return Reading(
            state=ArmState(np.array(states.q), states.tcp_pose - self._table, width),
            flange=states.flange_pose - self._table,
            force=np.array(states.ext_wrench_in_world[:3]),
            speed=math.hypot(*states.tcp_vel[:3]),
        )

    def move(self, T_base_tcp: np.ndarray, opening: float) -> None:
        limits, gripper = self._rig.limits, self._rig.gripper
        with _calling("The arm refused a set-point"):
            self._robot.SendCartesianMotionForce(
                pose=(T_base_tcp + self._table).tolist(),
                max_linear_vel=limits.max_speed,
                max_angular_vel=limits.max_turn_rate,
                max_linear_acc=limits.max_acceleration,
            )
            if self._opening is None or abs(opening - self._opening) > _GRIP_CHANGE:
                self._opening, params = opening, self._gripper.params()
                width = min(max(opening, params.min_width), params.max_width)
                self._gripper.Move(width, gripper.speed, gripper.force)

    def stop(self) -> None:
        """Returns when the arm stands still. Fingers that are at rest keep their grip."""
        with _calling("The arm did not confirm the stop", "Press the emergency stop"):
            self._robot.Stop()
            if self._has_gripper and self._gripper.states().is_moving:
                self._gripper.Stop()

    def close(self) -> None:
        """RDK has no call to disconnect: it does so when its objects are gone."""
        del self._gripper, self._tool, self._robot

    def _ready_gripper(self) -> float:
        wanted = self._rig.gripper
        if not self._has_gripper:
            with _calling(f"Cannot enable gripper '{wanted.device}'", "Check gripper.device"):
                self._gripper.Enable(wanted.device)
                self._has_gripper = True
                if wanted.init_time:
                    self._gripper.Init()
                    self._clock.sleep(wanted.init_time)

        params = self._gripper.params()
        for name, value, low, high in (
            ("stroke", wanted.stroke, params.min_width, params.max_width + _STROKE_SHORTFALL),
            ("speed", wanted.speed, params.min_vel, params.max_vel),
            ("force", wanted.force, params.min_force, params.max_force),
        ):
            if not low <= value <= high:
                raise RollyardError(
                    f"gripper.{name} is {value:g}, and {params.name} takes {low:g} to {high:g}. "
                    "Correct the rig file."
                )
        return params.max_width

    def _zero_force_sensor(self) -> None:
        robot = self._robot
        robot.SwitchMode(self._rdk.Mode.NRT_PRIMITIVE_EXECUTION)
        robot.ExecutePrimitive(primitive_name="ZeroFTSensor", input_params={})
        done = self._clock.wait_for(lambda: robot.primitive_states().get("terminated"), _ZERO_TIME)
        robot.Stop()
        if not done:
            raise RollyardError("The force sensor was not zeroed. Let nothing touch the hand.")

    def _status(self) -> str:
        return self._robot.operational_status().name.lower().replace("_", " ")


def same_pose(first: np.ndarray, second: np.ndarray) -> bool:
    near = math.dist(first[:3], second[:3]) < _TCP_DISTANCE
    return bool(near and angle_between(first, second) < _TCP_ANGLE)


@contextmanager
def _calling(failure: str, remedy: str = "See the arm's log in Flexiv Elements") -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        raise Hazard(Cause.ARM_FAULT, f"{failure} ({error}). {remedy}.") from None
