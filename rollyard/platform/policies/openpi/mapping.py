"""Requests as a foreign server's observations, and its actions as plans."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial.transform import RigidTransform, Rotation

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.geometry.pose import top_down, yaw_of
from rollyard.platform.core.observation import ArmState
from rollyard.platform.core.policy import Decision, Plan, Request, Status
from rollyard.platform.policies.openpi.mapping_config import MappingConfig
from rollyard.platform.robots.arm_model import Arm
from rollyard.platform.robots.kinematics import Kinematics
from rollyard.platform.robots.rizon import JOINTS

_ROTATION_SIZES = {None: 0, "yaw": 1, "rotation_vector": 3, "euler": 3}  # a quaternion has 4


class ForeignMapping:
    def __init__(self, config: MappingConfig, arm: Arm) -> None:
        self._config, self._actions = config, config.actions
        self._kinematics = Kinematics(arm, arm.usual_gripper)
        self._stroke = arm.usual_gripper.stroke

    def request_map(self, request: Request) -> dict[str, Any]:
        config, now = self._config, request.observation
        flat: dict[str | None, Any] = {config.prompt: request.instruction}
        flat[config.reset] = not request.history
        flat |= {key: self._image(now.views, view) for key, view in config.images.items()}
        for key, parts in config.state.items():
            flat[key] = np.hstack([self._part(now.state, p) for p in parts], dtype=np.float32)

        message: dict[str, Any] = {}
        for path, value in flat.items():
            if path:
                *outer, last = map(str.strip, path.split(">"))
                inner = message
                for name in outer:
                    inner = inner.setdefault(name, {})
                inner[last] = value
        return message

    def decision_from(self, message: Mapping[str, Any], request: Request) -> Decision:
        """Raises ValueError or KeyError for a reply that does not fit."""
        actions, now = self._actions, request.observation
        done = self._config.done and np.any(message[self._config.done])
        if done or now.time >= self._config.complete_after:
            return Decision(Status.COMPLETE)

        rows = np.array(message[actions.key], float, ndmin=2)[: actions.rows]
        in_joints = actions.space.startswith("joint")
        width = 1 + (JOINTS if in_joints else 3 + _ROTATION_SIZES.get(actions.rotation, 4))
        if rows.shape[1:] != (width,) or not len(rows):
            raise ValueError(
                f"`{actions.key}` must have shape [H, {width}], not {list(rows.shape)}"
            )
        if not np.isfinite(rows).all():
            raise ValueError(f"`{actions.key}` holds NaN or infinity")

        share = (rows[:, -1] - actions.closed) / (actions.open - actions.closed)
        plan = Plan(
            times=actions.spacing * np.arange(1, len(rows) + 1),
            tcp=(self._from_joints if in_joints else self._from_poses)(rows[:, :-1], now.state),
            gripper=self._stroke * share.clip(0, 1),
        )
        return Decision(Status.EXECUTE, plan)

    def _image(self, views: Mapping[str, np.ndarray], name: str) -> np.ndarray:
        if name not in views:
            raise RollyardError(f"The mapping sends the {name} view. Evaluate with --views 3.")
        image = views[name]
        if size := self._config.image_size:
            image = np.asarray(
                Image.fromarray(image).resize((size, size), Image.Resampling.BILINEAR)
            )
        return image.transpose(2, 0, 1) if self._config.channels_first else image

    def _part(self, state: ArmState, part: str) -> Any:
        actions, rotation = self._actions, _transform(state.tcp).rotation
        share = state.gripper / self._stroke
        return {
            "position": state.tcp[:3],
            "joints": state.joints,
            "gripper": actions.closed + share * (actions.open - actions.closed),
            "gripper_metres": state.gripper,
            "yaw": yaw_of(state.tcp),
            "rotation_vector": rotation.as_rotvec(),
            "euler": rotation.as_euler("xyz", suppress_warnings=True),
            "quaternion": state.tcp[3:],
            "quaternion_xyzw": np.roll(state.tcp[3:], -1),
        }[part]

    def _from_joints(self, rows: np.ndarray, state: ArmState) -> np.ndarray:
        joints = rows * self._actions.rotation_scale
        if self._actions.space == "joint_delta":
            joints = state.joints + self._accumulated(joints)

        # Fingers differ in length from case to case; the observed TCP says by how much.
        T_base_hand = _transform(
            np.array([*map(self._kinematics.forward, [state.joints, *joints])])
        )
        T_hand_tcp = T_base_hand[0].inv() * _transform(state.tcp)
        T_base_tcp = T_base_hand[1:] * T_hand_tcp
        return np.hstack([T_base_tcp.translation, T_base_tcp.rotation.as_quat(scalar_first=True)])

    def _from_poses(self, rows: np.ndarray, state: ArmState) -> np.ndarray:
        actions, own = self._actions, _transform(state.tcp).rotation
        positions, turns = rows[:, :3] * actions.position_scale, self._rotations(rows[:, 3:])
        if actions.space == "delta":
            positions = state.tcp[:3] + self._accumulated(positions)

        attitudes: list[Rotation] = []
        for turn in turns:
            follows = attitudes and actions.relative_to == "previous"
            is_relative = actions.space == "delta" or not actions.rotation
            attitudes.append(turn * (attitudes[-1] if follows else own) if is_relative else turn)
        return np.hstack([positions, Rotation.concatenate(attitudes).as_quat(scalar_first=True)])

    def _rotations(self, values: np.ndarray) -> Rotation:
        angles = values * self._actions.rotation_scale
        match self._actions.rotation:
            case None:
                return Rotation.identity(len(values))
            case "yaw" if self._actions.space == "absolute":
                return _transform(top_down((0, 0, 0), angles[:, 0])).rotation
            case "yaw":
                return Rotation.from_euler("z", angles)
            case "rotation_vector":
                return Rotation.from_rotvec(angles)
            case "euler":
                return Rotation.from_euler("xyz", angles)
            case form:
                return Rotation.from_quat(values, scalar_first=form == "quaternion")

    def _accumulated(self, deltas: np.ndarray) -> np.ndarray:
        return deltas.cumsum(axis=0) if self._actions.relative_to == "previous" else deltas


def _transform(poses: np.ndarray) -> RigidTransform:
    rotation = Rotation.from_quat(poses[..., 3:], scalar_first=True)
    return RigidTransform.from_components(poses[..., :3], rotation)
