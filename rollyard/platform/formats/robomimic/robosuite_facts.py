"""What a robomimic or LIBERO file states of its robot, through robosuite's settings and scene."""

from collections.abc import Collection, Iterator, Mapping
from copy import deepcopy
from typing import Any
from xml.etree import ElementTree

import numpy as np

from rollyard.platform.core.mapping import ArmColumns, DataMapping
from rollyard.platform.formats.arm_tracks import IDENTITY

_ROBOSUITE = 1  # robomimic's number for that kind of environment
_PANDA_STROKE = 0.08  # m
_GOAL_REACH = 0.15  # m: a goal is at most 0.05 from the hand along each axis
_DELTA_TURN = 2.0  # more than three numbers from -1 to 1 come to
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
        self.values = values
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

    def belied_by(self, tracks: Mapping[str, Any]) -> bool:
        """Whether a demonstration's actions are absolute, though these settings say deltas.

        diffusion_policy rewrites a file's actions as the controller's goals, and leaves its
        settings. A goal stays within a step of the hand, and a delta has nothing to do with where
        the hand is. Without the hand's place, a turn that no delta can ask for gives it away.
        """
        if not (self.is_robosuite and self.is_delta and "actions" in tracks):
            return False
        actions = np.asarray(tracks["actions"], float)
        if actions.ndim != 2 or actions.shape[1] < 3:
            return False
        for key in (each[0] for each in _PANDA_COLUMNS if each[0] in tracks):
            if tracks[key].shape == actions[:, :3].shape:
                hand = np.asarray(tracks[key], float)
                apart, out = (np.linalg.norm(x, axis=1) for x in (actions[:, :3] - hand, hand))
                if np.mean(apart < np.minimum(_GOAL_REACH, out / 2)) > 0.9:
                    return True
        turns = np.linalg.norm(actions[:, 3:6], axis=1)
        return actions.shape[1] % 7 == 0 and bool(turns.min() > _DELTA_TURN)

    def with_absolute_actions(self) -> "Settings":
        """Goals in the world's frame, said as both robosuite 1.4 and 1.5 need."""
        values = deepcopy(self.values)
        for controller in _arm_controllers(values["env_kwargs"]["controller_configs"]):
            controller.update(control_delta=False, input_type="absolute", input_ref_frame="world")
        return Settings(values)

    def stated(self) -> DataMapping:
        facts: dict[str, Any] = {"fps": self.arguments.get("control_freq")}
        if {"dt", "decimation"} <= {*(clock := self.values.get("sim_args") or {})}:  # Isaac Lab's
            facts = {"fps": round(1 / (clock["dt"] * clock["decimation"]), 6), "domain": "sim"}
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


def _arm_controllers(config: Any) -> Iterator[dict[str, Any]]:
    if isinstance(config, dict) and str(config.get("type")).startswith("OSC_"):
        yield config
    elif isinstance(config, dict | list):
        for each in config.values() if isinstance(config, dict) else config:
            yield from _arm_controllers(each)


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
