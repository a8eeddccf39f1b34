"""A Flexiv Rizon 4 with a parallel gripper, as a MuJoCo spec with cheap visuals.

Link poses, limits, masses and gains are the figures of MuJoCo Menagerie's model (Apache-2.0).
Each link's inertia is that of its capsule.
"""

from dataclasses import dataclass

import mujoco
import numpy as np

from rollyard.platform.core.scene import FINGER_TIP, Gripper
from rollyard.platform.robots.arm_model import (
    FINGER_THICKNESS,
    ROBOT_BIT,
    Arm,
    add_finger_drive,
    add_joint_servo,
)

JOINTS = 7
CONTROL_PERIOD = 0.1  # s between recorded frames, each of which has a set-point

_PALM_END = 0.13  # m from joint 7 to the roots of the fingers
_Y, _Z = (0, 1, 0), (0, 0, 1)
_SAME, _HALF_TURN = (1, 0, 0, 0), (0, 0, 0, 1)
_SHELL, _BAND, _DARK = (0.88, 0.88, 0.9, 1), (0.5, 0.53, 0.58, 1), (0.1, 0.1, 0.12, 1)


@dataclass(frozen=True)
class _Link:
    position: tuple[float, float, float]
    quaternion: tuple[float, float, float, float]
    axis: tuple[int, int, int]
    limits: tuple[float, float]
    mass: float
    torque: float
    armature: float
    kp: float
    kv: float


_LINKS = (
    _Link((0, 0, 0.155), _HALF_TURN, _Z, (-2.8798, 2.8798), 3.596, 123, 3.17, 289, 61),
    _Link((0, 0.03, 0.21), _SAME, _Y, (-2.3562, 2.3562), 2.69, 123, 3.17, 673, 143),
    _Link((0, 0.035, 0.205), _SAME, _Z, (-3.0543, 3.0543), 2.354, 64, 1.38, 224, 36),
    _Link((-0.02, -0.03, 0.19), _HALF_TURN, _Y, (-1.9548, 2.7751), 2.354, 64, 1.38, 373, 59),
    _Link((-0.02, 0.025, 0.195), _HALF_TURN, _Z, (-3.0543, 3.0543), 2.31, 39, 0.13, 237, 13),
    _Link((0, 0.03, 0.19), _SAME, _Y, (-1.4835, 4.6251), 2.223, 39, 0.13, 232, 12),
    _Link((-0.015, 0.073, 0.11), (1, 0, -1, 0), _Z, (-3.0543, 3.0543), 0.768, 39, 0.13, 186, 9.9),
)


def _build(gripper: Gripper) -> mujoco.MjSpec:
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    body = spec.worldbody
    body.add_geom(
        type=mujoco.mjtGeom.mjGEOM_CYLINDER,
        size=(0.07, 0.09, 0),
        pos=(0, 0, 0.09),
        rgba=_BAND,
        contype=0,
        conaffinity=0,
    )

    for index, link in enumerate(_LINKS):
        name = f"joint{index + 1}"
        body = body.add_body(pos=link.position, quat=link.quaternion, gravcomp=1)
        body.add_joint(name=name, axis=link.axis, range=link.limits, armature=link.armature)
        add_joint_servo(spec, name, link.kp, link.kv, link.torque)

        reach = _LINKS[index + 1].position if index + 1 < JOINTS else (0, 0, 0.055)
        _add_shell(
            body,
            type=mujoco.mjtGeom.mjGEOM_CAPSULE,
            fromto=(0, 0, 0, *reach),
            size=(0.058 - 0.003 * index, 0, 0),
            mass=link.mass,
            rgba=_BAND if index % 2 else _SHELL,
        )

    _add_hand(body, gripper)
    add_finger_drive(spec)
    return spec


def _add_hand(flange: mujoco.MjsBody, gripper: Gripper) -> None:
    root = FINGER_TIP - gripper.finger_length  # along the TCP's z axis
    hand = flange.add_body(name="tcp", pos=(0, 0, _PALM_END - root), gravcomp=1)
    _add_shell(
        hand,
        type=mujoco.mjtGeom.mjGEOM_BOX,
        size=(0.022, gripper.stroke / 2 + FINGER_THICKNESS, 0.018),
        pos=(0, 0, root - 0.018),
        mass=0.7,
        rgba=_BAND,
    )

    for name, side in (("left", 1), ("right", -1)):
        finger = hand.add_body(gravcomp=1)
        finger.add_joint(
            name=name,
            type=mujoco.mjtJoint.mjJNT_SLIDE,
            axis=(0, side, 0),
            range=(0, gripper.stroke / 2),
        )
        _add_shell(
            finger,
            type=mujoco.mjtGeom.mjGEOM_BOX,
            size=(gripper.finger_width / 2, FINGER_THICKNESS / 2, gripper.finger_length / 2),
            pos=(0, side * FINGER_THICKNESS / 2, root + gripper.finger_length / 2),
            mass=0.05,
            rgba=_DARK,
            condim=4,
            friction=(0.5, 0.02, 0.0001),
        )


def _add_shell(body: mujoco.MjsBody, **geom: object) -> None:
    body.add_geom(contype=ROBOT_BIT, conaffinity=0, **geom)


RIZON = Arm(
    name="rizon4",
    rate=1 / CONTROL_PERIOD,
    home=np.array([0, -0.524, 0, 1.833, 0, 0.785, 0]),
    build=_build,
)
