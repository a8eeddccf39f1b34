"""Requests as a foreign server's observations, and its actions as plans."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rollyard.platform.core.embodiment import Embodiment
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.geometry.pose import compose, inverted, top_down, yaw_of
from rollyard.platform.core.observation import ArmState
from rollyard.platform.core.policy import NOT_FINITE, Decision, Plan, Request, Status
from rollyard.platform.core.transforms import (
    ROTATION_SIZES,
    Accumulate,
    Chain,
    Join,
    Letterbox,
    Reform,
    Rescale,
    RotationForm,
    Shift,
    Take,
    Transform,
    Turn,
)
from rollyard.platform.policies.openpi.mapping_config import Actions, MappingConfig
from rollyard.platform.robots.arm_model import Arm
from rollyard.platform.robots.kinematics import Kinematics

_FORMS: dict[str | None, RotationForm] = {
    "rotation_vector": "rotvec",
    "euler": "euler_xyz",
    "quaternion": "quat_wxyz",
    "quaternion_xyzw": "quat_xyzw",
}
_DOWN = (0.0, 1.0, 0.0, 0.0)  # half a turn about x, where the usual forms all change their sign


class ForeignMapping:
    def __init__(self, config: MappingConfig, arm: Arm) -> None:
        self.config, self._actions = config, config.actions
        self._kinematics = Kinematics(arm, arm.usual_gripper)
        self._stroke = arm.usual_gripper.stroke
        self._in_joints = config.actions.space.startswith("joint")
        self._width = 1 + (arm.joints if self._in_joints else 3 + _rotation_size(config.actions))
        self._observing = Chain([*_observation_steps(config, self._stroke)])
        self._acting = Chain(
            [] if config.is_native else [*_action_steps(config.actions, self._stroke)]
        )

    def request_map(self, request: Request) -> dict[str, Any]:
        config, now = self.config, request.observation
        if config.is_native:
            assert request.embodiment
            require_driver(config, request.embodiment)
            channels = request.embodiment.named_state(now.state)
        else:
            channels = _channels(now.state)
        if lacking := [name for name in config.images.values() if name not in now.views]:
            raise RollyardError(f"The mapping sends the {lacking[0]} view. Give --views 3.")
        made = self._observing({**now.views, **channels})

        flat: dict[str | None, Any] = {config.prompt: request.instruction}
        flat[config.reset] = not request.history
        for key, view in config.images.items():
            flat[key] = made[view].transpose(2, 0, 1) if config.channels_first else made[view]
        precision = None if config.is_native else np.float32
        flat |= {key: np.asarray(made[f"state {key}"], precision) for key in config.state}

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
        now = request.observation
        done = self.config.done and np.any(message[self.config.done])
        if done or (now.time >= self.config.complete_after and not self.config.is_native):
            return Decision(Status.COMPLETE)
        if self.config.is_native:  # the environment ends its own rollouts
            assert request.embodiment
            rows = self._rows(message, request.embodiment.action_size)
            return Decision(Status.EXECUTE, Plan.of_actions(rows))

        rows = self._rows(message, self._width).astype(float)
        made = self._acting({"rows": rows, **_channels(now.state)})
        openings = made["openings"][:, 0].clip(0, self._stroke)
        if self._actions.binary_gripper:
            openings = self._stroke * (openings >= self._stroke / 2)
        plan = Plan(
            times=self._actions.spacing * np.arange(1, len(rows) + 1),
            tcp=self._poses(made, now.state),
            gripper=openings,
        )
        return Decision(Status.EXECUTE, plan)

    def _rows(self, message: Mapping[str, Any], width: int) -> np.ndarray:
        actions, given = self._actions, np.array(message[self._actions.key], ndmin=2)
        given = given if given.dtype.kind == "f" else given.astype(float)
        rows = given[: actions.rows, :width] if actions.padded else given[: actions.rows]
        if rows.shape[1:] != (width,) or not len(rows):
            is_wider = rows.ndim == 2 and rows.shape[1] > width
            raise ValueError(
                f"`{actions.key}` must have shape [H, {width}], not {list(given.shape)}"
                + (" (if the other columns are padding, set `actions.padded`)" if is_wider else "")
            )
        if not np.isfinite(rows).all():
            raise ValueError(f"`{actions.key}` {NOT_FINITE}")
        return rows.clip(-actions.clip, actions.clip) if actions.clip else rows

    def _poses(self, made: Mapping[str, np.ndarray], state: ArmState) -> np.ndarray:
        if self._in_joints:
            # Fingers differ in length from case to case; the observed TCP says by how much.
            T_hand_tcp = compose(inverted(self._kinematics.forward(state.joints)), state.tcp)
            return compose([*map(self._kinematics.forward, made["moves"])], T_hand_tcp)
        if self._actions.space == "absolute" and self._actions.rotation == "yaw":
            return top_down(made["moves"], made["turns"][:, 0])
        attitudes = made.get("turns", np.tile(made["attitude"], (len(made["moves"]), 1)))
        return np.hstack([made["moves"], attitudes])


def require_driver(config: MappingConfig, robot: Embodiment | None) -> None:
    """None stands for one arm under Sys0."""
    if config.is_native != bool(robot and robot.action_size) or (robot and robot.hands > 1):
        wanted = "one arm that follows waypoints"
        raise RollyardError(
            f"This mapping drives {'an environment' if config.is_native else wanted}, and not "
            f"{robot or wanted}. An environment needs `actions: {{space: native}}`."
        )
    if robot and config.is_native:
        config.require_names(robot.views, [each.name for each in robot.state], RollyardError)


def _channels(state: ArmState) -> dict[str, np.ndarray]:
    return {
        "position": state.tcp[:3],
        "attitude": state.tcp[3:],
        "yaw": yaw_of(state.tcp[None]),
        "joints": state.joints,
        "gripper_metres": np.array([state.gripper]),
    }


def _observation_steps(config: MappingConfig, stroke: float) -> Iterator[Transform]:
    ends, wanted = config.actions, {part for parts in config.state.values() for part in parts}
    if size := config.image_size:
        yield from (Letterbox(view, size) for view in {*config.images.values()})
    if config.is_native:
        yield from (Join(parts, f"state {key}") for key, parts in config.state.items())
        return
    for part in wanted & _FORMS.keys():
        yield Take("attitude", part)
        yield Reform(part, "quat_wxyz", _FORMS[part], around=_DOWN)
    yield Take("gripper_metres", "gripper")
    yield Rescale("gripper", (ends.open - ends.closed) / stroke, offset=ends.closed)
    yield Take("gripper_metres", "fingers")
    yield Rescale("fingers", np.array([0.5, -0.5]))
    yield from (Join(parts, f"state {key}") for key, parts in config.state.items())


def _action_steps(actions: Actions, stroke: float) -> Iterator[Transform]:
    """From `rows` to `openings`, to `moves` of the TCP or the joints, and to any `turns`."""
    in_joints, is_delta = actions.space.startswith("joint"), actions.space.endswith("delta")
    adds_up = is_delta and actions.relative_to == "previous"
    yield Take("rows", "openings", -1)
    yield Rescale("openings", stroke / (actions.open - actions.closed), zero=actions.closed)

    yield Take("rows", "moves", 0, -1 if in_joints else 3)
    yield Rescale("moves", actions.rotation_scale if in_joints else actions.position_scale)
    if adds_up:
        yield Accumulate("moves")
    if is_delta:
        yield Shift("moves", "joints" if in_joints else "position")
    if not actions.rotation:
        return

    yield Take("rows", "turns", 3, -1)
    if not actions.rotation.startswith("quaternion"):
        yield Rescale("turns", actions.rotation_scale)
    if actions.rotation != "yaw":
        yield Reform("turns", _FORMS[actions.rotation])
    elif is_delta:
        yield Rescale("turns", np.array([0, 0, 1]))
        yield Reform("turns", "rotvec")
    if is_delta:
        yield Turn("turns", "attitude", adds_up)


def _rotation_size(actions: Actions) -> int:
    if actions.rotation in _FORMS:
        return ROTATION_SIZES[_FORMS[actions.rotation]]
    return 1 if actions.rotation else 0
