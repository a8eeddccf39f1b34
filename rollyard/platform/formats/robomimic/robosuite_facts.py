"""What a robomimic or LIBERO file states of its robot, through robosuite's settings and scene."""

from collections.abc import Collection, Mapping
from typing import Any
from xml.etree import ElementTree

import numpy as np

from rollyard.platform.core.mapping import ArmColumns, DataMapping
from rollyard.platform.formats.importing.arm_tracks import IDENTITY

_ROBOSUITE = 1  # robomimic's number for that kind of environment
_PANDA_STROKE = 0.08  # m
# robosuite gives the grip site's place, and the attitude of the hand, whose axes are our TCP's.
_PANDA_COLUMNS = (
    (
        "obs/robot0_eef_pos",
        "obs/robot0_eef_quat",
        "obs/robot0_gripper_qpos",
        "obs/robot0_joint_pos",
    ),
    ("obs/ee_pos", "obs/ee_ori", "obs/gripper_states", "obs/joint_states"),
)


class Settings:
    """A file's `env_args`."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.task = str(values.get("env_name", ""))
        self.is_robosuite = values.get("type") == _ROBOSUITE
        self.arguments: dict[str, Any] = dict(values.get("env_kwargs") or {})

    @property
    def robots(self) -> list[str]:
        robots = self.arguments.get("robots") or []
        return [robots] if isinstance(robots, str) else [*map(str, robots)]

    @property
    def controller(self) -> dict[str, Any]:
        """Of the arm. robosuite 1.5 has one for each part of the body."""
        config = self.arguments.get("controller_configs") or {}
        config = config[0] if isinstance(config, list) else config
        return config["body_parts"].get("right", {}) if "body_parts" in config else config

    @property
    def is_delta(self) -> bool | None:
        controller = self.controller
        if not str(controller.get("type")).startswith("OSC_"):
            return None
        return controller.get("input_type", "delta") == "delta" and bool(
            controller.get("control_delta", True)
        )

    @property
    def clips_actions(self) -> bool:
        """Whether the controller treats any action beyond -1 or 1 as that limit."""
        low, high = self.controller.get("input_min", -1), self.controller.get("input_max", 1)
        usual = np.all(np.equal(low, -1)) and np.all(np.equal(high, 1))
        fixed = self.controller.get("impedance_mode", "fixed") == "fixed"
        return bool(self.is_robosuite and self.is_delta and usual and fixed)

    def stated(self) -> DataMapping:
        facts: dict[str, Any] = {"fps": self.arguments.get("control_freq")}
        if self.is_robosuite:
            facts |= {"robot": "+".join(self.robots) or None, "domain": "sim", "delay": 0}
            facts["action_meaning"] = {True: "delta", False: "absolute", None: None}[self.is_delta]
        return DataMapping(**{name: fact for name, fact in facts.items() if fact is not None})

    def arm(self, columns: Collection[str], scene: str) -> ArmColumns | None:
        """Known for one Panda with its own hand, if the scene says where it stands."""
        usual = self.arguments.get("gripper_types", "default") in ("default", "PandaGripper")
        keys = next((each for each in _PANDA_COLUMNS if {*each[:3]} <= {*columns}), None)
        if not (self.is_robosuite and self.robots == ["Panda"] and usual and keys and scene):
            return None
        if not (T_base_world := _world_in_base(scene)):
            return None

        position, rotation, fingers, joints = keys
        form = {"form": "quat_xyzw"} if "quat" in rotation else {"form": "rotvec", "unit": "rad"}
        grip = {"key": "actions[6]", "closed": 1, "open": -1}
        is_pose = self.controller.get("type") == "OSC_POSE" and "actions" in columns
        is_pose &= self.controller.get("impedance_mode", "fixed") == "fixed"
        return ArmColumns.model_validate(
            {
                "position": {"key": position, "unit": "m"},
                "rotation": {"key": rotation, **form},
                "opening": {"key": f"{fingers}[0]", "closed": 0, "open": _PANDA_STROKE / 2},
                "joints": {"key": joints, "unit": "rad"} if joints in columns else None,
                "stroke": _PANDA_STROKE,
                "T_base_frame": T_base_world,
                "T_tool_tcp": IDENTITY,
                "commanded": {"opening": grip} if is_pose else {},
            }
        )


def _world_in_base(scene: str) -> tuple[float, ...] | None:
    from scipy.spatial.transform import Rotation

    base = ElementTree.fromstring(scene).find("worldbody/body[@name='robot0_base']")
    if base is None or not {"euler", "axisangle", "xyaxes", "zaxis"}.isdisjoint(base.attrib):
        return None
    place, attitude = (
        np.array(base.get(name, usual).split(), float)
        for name, usual in (("pos", "0 0 0"), ("quat", "1 0 0 0"))
    )
    back = Rotation.from_quat(attitude, scalar_first=True).inv()
    return (*(-back.apply(place)).tolist(), *back.as_quat(scalar_first=True).tolist())
