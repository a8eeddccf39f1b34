"""The part of `flexivrdk` that the driver uses, with the refusals that RDK documents.

Enums and structs are the wheel's own. Only the three classes that talk to an arm are replaced.
"""

import builtins
from collections.abc import Mapping, Sequence
from functools import partial
from types import SimpleNamespace

import flexivrdk
import mujoco
import numpy as np
from flexivrdk import Mode, OperationalStatus

from rollyard.platform.robots.rizon import JOINTS
from rollyard.platform.worlds.real.twin.cabinet import Cabinet
from rollyard.platform.worlds.real.twin.physics import STEP

_STOP_TIME = 2  # s


def rdk_of(cabinet: Cabinet) -> SimpleNamespace:
    classes = {"Robot": partial(Robot, cabinet), "Gripper": Gripper, "Tool": Tool}
    return SimpleNamespace(__version__=flexivrdk.__version__, Mode=Mode, **classes)


class Robot:
    def __init__(
        self,
        cabinet: Cabinet,
        /,
        robot_sn: str,
        network_interface_whitelist: Sequence[str] = (),
        verbose: bool = True,
        lite: bool = False,
    ) -> None:
        self._cabinet, self._serial = cabinet, robot_sn
        self._table = np.array([0, 0, cabinet.rig.arm.table_height, 0, 0, 0, 0])
        self._T_tcp_flange = inverse = np.empty(7)
        tool = np.array(cabinet.rig.arm.T_flange_tcp)
        mujoco.mju_negPose(inverse[:3], inverse[3:], tool[:3], tool[3:])

    def connected(self) -> bool:
        with self._cabinet.now():
            return self._cabinet.connected

    def estop_released(self) -> bool:
        return self._cabinet.status != OperationalStatus.ESTOP_NOT_RELEASED

    def fault(self) -> bool:
        with self._cabinet.now():
            return self._cabinet.fault

    def operational(self) -> bool:
        return self._cabinet.status == OperationalStatus.READY

    def operational_status(self) -> OperationalStatus:
        return self._cabinet.status

    def info(self) -> flexivrdk.RobotInfo:
        info = flexivrdk.RobotInfo()
        info.serial_num, info.model_name = self._serial, self._cabinet.rig.arm.model
        info.software_ver, info.DoF = "twin", JOINTS
        info.has_FT_sensor = info.model_name.endswith("s")
        return info

    def states(self) -> flexivrdk.RobotStates:
        states = flexivrdk.RobotStates()
        with self._cabinet.now() as physics:
            states.q = physics.state.joints.tolist()
            states.tcp_pose = (physics.state.tcp + self._table).tolist()
            states.tcp_vel = [*physics.velocity, 0, 0, 0]
            states.ext_wrench_in_world = [*physics.force, 0, 0, 0]

        flange, tcp, offset = np.empty(7), np.array(states.tcp_pose), self._T_tcp_flange
        mujoco.mju_mulPose(flange[:3], flange[3:], tcp[:3], tcp[3:], offset[:3], offset[3:])
        states.flange_pose = flange.tolist()
        if self._cabinet.tool == "Flange":
            states.tcp_pose = states.flange_pose
        return states

    def Enable(self) -> None:
        self._deliver("Enable")
        if self._cabinet.estop:
            raise RuntimeError("E-stop is not released")
        self._cabinet.enable()

    def ClearFault(self, timeout_sec: int = 30) -> bool:
        self._deliver("ClearFault")
        self._cabinet.fault = False
        return True

    def SwitchMode(self, mode: Mode) -> None:
        self._require(None)
        self.Stop()
        cartesian = mode == Mode.NRT_CARTESIAN_MOTION_FORCE
        if cartesian and self.info().has_FT_sensor and not self._cabinet.zeroed:
            raise RuntimeError("the force-torque sensor has not been zeroed")
        self._cabinet.mode, self._cabinet.physics.contact_force[:] = mode, np.inf

    def Stop(self) -> None:
        self._deliver("Stop")
        with self._cabinet.now() as physics:
            self._cabinet.mode, physics.target = Mode.IDLE, None
        for _ in range(round(_STOP_TIME / STEP)):
            with self._cabinet.now() as physics:
                if physics.still:
                    return
            self._cabinet.clock.sleep(STEP)
        raise RuntimeError("failed to stop the robot")

    def ExecutePrimitive(
        self,
        primitive_name: str,
        input_params: Mapping[str, object],
        block_until_started: bool = True,
    ) -> None:
        self._require(Mode.NRT_PRIMITIVE_EXECUTION)
        self._cabinet.zeroed |= primitive_name == "ZeroFTSensor"

    def primitive_states(self) -> dict[str, int]:
        return {"terminated": int(self._cabinet.zeroed)}

    def SetForceControlAxis(
        self, enabled_axes: Sequence[bool], max_linear_vel: Sequence[float] = (1.0, 1.0, 1.0)
    ) -> None:
        self._require(Mode.NRT_CARTESIAN_MOTION_FORCE)
        if list(enabled_axes) != [False] * 6:
            raise ValueError("the twin has no force control")

    def SetMaxContactWrench(self, max_wrench: Sequence[float]) -> None:
        self._require(Mode.NRT_CARTESIAN_MOTION_FORCE)
        if len(max_wrench) != 6 or min(max_wrench) < 0:
            raise ValueError("max_wrench must be six values, none negative")
        self._cabinet.physics.contact_force[:] = max_wrench[:3]

    def SetNullSpacePosture(self, ref_positions: Sequence[float]) -> None:
        """The twin's spare joint always tends to the home posture."""
        self._require(Mode.NRT_CARTESIAN_MOTION_FORCE)
        if len(ref_positions) != JOINTS:
            raise ValueError("ref_positions does not match the robot's DoF")

    def SendCartesianMotionForce(
        self,
        pose: Sequence[float],
        wrench: Sequence[float] = (0.0,) * 6,
        velocity: Sequence[float] = (0.0,) * 6,
        max_linear_vel: float = 0.5,
        max_angular_vel: float = 1.0,
        max_linear_acc: float = 2.0,
        max_angular_acc: float = 5.0,
    ) -> None:
        if min(max_linear_vel, max_angular_vel, max_linear_acc, max_angular_acc) <= 0:
            raise ValueError("the limits must be positive")
        cabinet = self._cabinet
        with cabinet.now() as physics:
            self._require(Mode.NRT_CARTESIAN_MOTION_FORCE)
            cabinet.note("SendCartesianMotionForce", pose=list(pose))
            physics.target = np.array(pose) - self._table
            physics.speeds = (max_linear_vel, max_angular_vel)
            physics.accelerations = (max_linear_acc, max_angular_acc)
            if cabinet.first_command is None:
                cabinet.first_command = cabinet.clock.now()

    def _deliver(self, request: str) -> None:
        if not self.connected():
            raise RuntimeError("failed to deliver the request")
        self._cabinet.note(request)

    def _require(self, mode: Mode | None) -> None:
        if not self.operational():
            raise RuntimeError("the robot is not operational")
        if mode is not None and mode != self._cabinet.mode:
            raise RuntimeError("the robot is not in the correct control mode")


class Gripper:
    def __init__(self, robot: Robot) -> None:
        self._robot, self._cabinet, self._enabled = robot, robot._cabinet, False

    def Enable(self, name: str) -> None:
        if self._enabled:
            raise RuntimeError("a gripper is already enabled")
        self._robot._deliver("Gripper.Enable")
        self._enabled = True

    def Init(self) -> None:
        self._deliver("Gripper.Init")

    def Move(self, width: float, velocity: float, force_limit: float) -> None:
        """The fingers' force is the simulator's own, whatever the limit."""
        params = self.params()
        if not (
            params.min_width <= width <= params.max_width
            and params.min_vel <= velocity <= params.max_vel
            and params.min_force <= force_limit <= params.max_force
        ):
            raise ValueError("an input parameter is outside its valid range")
        self._deliver("Gripper.Move")
        with self._cabinet.now() as physics:
            physics.opening, physics.finger_speed = width, velocity

    def Stop(self) -> None:
        self._deliver("Gripper.Stop")
        with self._cabinet.now() as physics:
            physics.hold_fingers()

    def params(self) -> flexivrdk.GripperParams:
        params, gripper = flexivrdk.GripperParams(), self._cabinet.rig.gripper
        params.name, params.min_width, params.max_width = gripper.device, 0, gripper.stroke
        params.min_vel, params.max_vel, params.min_force, params.max_force = 0.001, 0.25, 1, 100
        return params

    def states(self) -> flexivrdk.GripperStates:
        states = flexivrdk.GripperStates()
        with self._cabinet.now() as physics:
            states.width, states.is_moving = physics.state.gripper, physics.fingers_moving
        return states

    def _deliver(self, request: str) -> None:
        if not self._enabled:
            raise RuntimeError("no gripper is enabled")
        self._robot._deliver(request)


class Tool:
    def __init__(self, robot: Robot) -> None:
        self._robot, self._cabinet = robot, robot._cabinet

    def list(self) -> builtins.list[str]:
        return ["Flange", self._cabinet.rig.arm.tool]

    def params(self, name: str) -> flexivrdk.ToolParams:
        params = flexivrdk.ToolParams()
        params.mass, params.tcp_location = 0.8, [*self._cabinet.rig.arm.T_flange_tcp]
        return params

    def Switch(self, name: str) -> None:
        if name not in self.list():
            raise ValueError("the tool does not exist")
        if self._cabinet.mode != Mode.IDLE:
            raise RuntimeError("the robot is not in the correct control mode")
        self._robot._deliver("Tool.Switch")
        self._cabinet.tool = name
