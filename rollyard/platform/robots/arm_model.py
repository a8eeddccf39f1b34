"""What every simulated arm has in common, so that one simulator and one Sys0 serve them all.

An arm has its joints, then two finger joints named `left` and `right` whose travel is half the
opening. Its body `tcp` has z pointing out of the hand and y along the fingers' travel.
"""

from collections.abc import Callable
from dataclasses import dataclass

import mujoco
import numpy as np

from rollyard.platform.core.geometry.pose import top_down
from rollyard.platform.core.scene import Gripper

FINGER_THICKNESS = 0.012

# Collision bits: the robot touches objects and the table, but not itself.
ROBOT_BIT, OBJECT_BIT = 1, 2
_ARM_BITS = 4, 8  # two arms touch each other

SIDES = ("left", "right")  # of two arms, as they see it

type Bases = tuple[tuple[float, float], ...]


_GRIP_FORCE = 30.0  # N, shared by the two fingers
_START_LOW, _START_HIGH = (0.45, -0.12, 0.2), (0.6, 0.12, 0.27)


@dataclass(frozen=True)
class Arm:
    name: str
    rate: float  # frames a second, each of which has a set-point
    home: np.ndarray  # joint angles with the tool down over the table, at zero yaw
    build: Callable[[Gripper], mujoco.MjSpec]  # a new spec with the arm's base at the origin
    gripper: Gripper | None = None  # set where the hand's geometry cannot be varied

    @property
    def joints(self) -> int:
        return len(self.home)

    @property
    def usual_gripper(self) -> Gripper:
        """Cases may vary its fingers, but not its stroke."""
        return self.gripper or Gripper()

    def mounted(self, gripper: Gripper, bases: Bases) -> mujoco.MjSpec:
        """A new spec with one such arm on each base. `prefixes_of` begin their names."""
        if len(bases) == 1:
            return self.build(gripper)
        spec = mujoco.MjSpec()
        spec.compiler.degree = False
        for prefix, base, bit in zip(prefixes_of(bases), bases, _ARM_BITS, strict=True):
            own = self.build(gripper)
            for geom in (each for each in own.geoms if each.contype):
                geom.contype, geom.conaffinity = ROBOT_BIT | bit, sum(_ARM_BITS) - bit
            spec.attach(own, prefix=prefix, frame=spec.worldbody.add_frame(pos=(*base, 0)))
        return spec


def prefixes_of(bases: Bases) -> tuple[str, ...]:
    return ("",) if len(bases) == 1 else tuple(f"{side}_" for side in SIDES)


def start_pose(random: np.random.Generator) -> np.ndarray:
    """Above the middle of the table, with the hand down."""
    return top_down(random.uniform(_START_LOW, _START_HIGH), random.uniform(-0.3, 0.3))


def add_joint_servo(spec: mujoco.MjSpec, joint: str, kp: float, kv: float, torque: float) -> None:
    # The set-point is the actuator's own state and the control is its rate, so MuJoCo
    # interpolates between set-points without a return to Python.
    _add_servo(spec, joint, kp, kv, torque).dyntype = mujoco.mjtDyn.mjDYN_INTEGRATOR


def add_finger_drive(spec: mujoco.MjSpec) -> None:
    """Couple the fingers, and drive them by one servo of limited force."""
    for name in ("left", "right"):
        joint = spec.joint(name)
        joint.damping[0], joint.armature, joint.frictionloss = 110, 1, 0

    coupling = spec.add_equality(
        type=mujoco.mjtEq.mjEQ_JOINT, name1="left", name2="right", solref=(0.008, 1)
    )
    coupling.data[:2] = (0, 1)
    _add_servo(spec, "left", kp=6000, kv=0, limit=_GRIP_FORCE)


def _add_servo(
    spec: mujoco.MjSpec, joint: str, kp: float, kv: float, limit: float
) -> mujoco.MjsActuator:
    servo = spec.add_actuator(
        target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT, forcerange=(-limit, limit)
    )
    servo.set_to_position(kp=kp, kv=kv)
    return servo
