"""robosuite's Panda and hand, read from its own model files and given our servos."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.scene import Gripper
from rollyard.platform.robots.arm_model import ROBOT_BIT, Arm, add_finger_drive, add_joint_servo

_TORQUES = (87, 87, 87, 87, 12, 12, 12)  # N·m
_GAINS = ((2000, 200),) * 4 + ((600, 40),) * 3  # kp, kv
_ARMATURE = 0.3


def robosuite_assets() -> Path:
    """Its folder of models and textures. Importing the package itself takes seconds."""
    package = find_spec("robosuite")
    if not package or not package.origin:
        raise RollyardError(
            "The robosuite engine is not installed. In a checkout, run: pip install '.[robosuite]'"
        )
    return Path(package.origin).parent / "models" / "assets"


def _build(gripper: Gripper) -> mujoco.MjSpec:
    spec = mujoco.MjSpec.from_string(_arm_with_hand())
    for body in spec.bodies[1:]:
        body.gravcomp = 1
    for geom in spec.geoms:
        # The base stands in the table, and cannot move anyway.
        geom.contype, geom.conaffinity = ROBOT_BIT * (geom.name != "link0_collision"), 0
        geom.rgba = (0.15, 0.15, 0.17, 1) if "finger" in geom.name else (0.92, 0.92, 0.92, 1)

    for index, (torque, gains) in enumerate(zip(_TORQUES, _GAINS, strict=True)):
        spec.joint(f"joint{index + 1}").armature = _ARMATURE
        add_joint_servo(spec, f"joint{index + 1}", *gains, torque)

    right = spec.joint("right")
    right.axis, right.range = (0, -1, 0), (0, gripper.stroke / 2)
    add_finger_drive(spec)
    spec.body("right_gripper").add_body(name="tcp", pos=(0, 0, 0.0962), quat=(1, 0, 0, 1))
    return spec


@cache
def _arm_with_hand() -> str:
    arm, hand = (_read(name) for name in ("robots/panda/robot.xml", "grippers/panda_gripper.xml"))
    (mount,), (assets,) = arm.findall(".//body[@name='right_hand']"), arm.findall("asset")
    mount.extend(hand.findall("worldbody/body"))
    assets.extend(hand.findall("asset/mesh"))

    # The collision meshes are drawn in place of 37 MB of visual ones.
    unwanted = {"actuator", "camera", "site", "material"}
    used = {geom.get("mesh") for geom in arm.iter("geom") if geom.get("group") == "0"}
    for parent in list(arm.iter()):
        for child in list(parent):
            visual = child.tag == "geom" and child.get("group") != "0"
            if (
                visual
                or child.tag in unwanted
                or (child.tag == "mesh" and child.get("name") not in used)
            ):
                parent.remove(child)

    for joint, name in zip(hand.iter("joint"), ("left", "right"), strict=True):
        joint.set("name", name)
    return ElementTree.tostring(arm, encoding="unicode")


def _read(name: str) -> ElementTree.Element:
    file = robosuite_assets() / name
    root = ElementTree.parse(file).getroot()
    for mesh in root.iter("mesh"):
        mesh.set("file", str(file.parent / mesh.attrib["file"]))
    return root


PANDA = Arm(
    name="panda",
    rate=10,
    home=np.array([0, 0.15, 0, -2.2, 0, 2.35, 0.785]),
    build=_build,
    gripper=Gripper(stroke=0.08, finger_length=0.042, finger_width=0.02, hand_radius=0.108),
)
