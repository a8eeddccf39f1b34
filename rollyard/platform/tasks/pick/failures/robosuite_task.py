"""The robosuite task that a demonstration was recorded in, restored to its scene and states."""

import json
from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.formats.robomimic.robosuite_facts import Settings
from rollyard.platform.robots.panda import robosuite_assets
from rollyard.platform.tasks.pick.failures.robosuite_scene import confined

# The rest of a file's settings are not passed on: some make robosuite open or unpickle files.
_TASK_KEYS = {
    *("control_freq", "gripper_types", "env_configuration", "lite_physics", "reward_scale"),
    *("reward_shaping", "table_full_size", "table_friction", "bin1_pos", "bin2_pos"),
    *("single_object_mode", "object_type", "nut_type"),
}
_CONTROLLER_KEYS = {
    *("input_max", "input_min", "output_max", "output_min", "kp", "damping_ratio", "ramp_ratio"),
    *("uncouple_pos_ori", "input_ref_frame", "interpolation"),
}
_HEADLESS = {
    "has_renderer": False,
    "has_offscreen_renderer": False,
    "use_camera_obs": False,
    "hard_reset": False,
    "ignore_done": True,
}


class RobosuiteTask:
    """Poses are in the world's frame. An action is six numbers for the hand, then the grip."""

    def __init__(self, settings: str) -> None:
        self._env, self._scene = _make(Settings(json.loads(settings))), ""

    @property
    def model(self) -> mujoco.MjModel:
        return self._env.sim.model._model

    @property
    def data(self) -> mujoco.MjData:
        return self._env.sim.data._data

    def begin(self, scene: str, state: np.ndarray) -> None:
        env = self._env
        if scene != self._scene:
            safe, self._scene = confined(scene), ""
            try:
                env.reset_from_xml_string(safe)
            except Exception as error:  # robosuite reports a missing name in many ways
                raise RollyardError(
                    f"robosuite 1.5 cannot load its model_file ({str(error)[:200]}). Use "
                    "demonstrations that were recorded with, or converted to, that version."
                ) from None
            self._scene = scene

        env.deterministic_reset = True
        env.reset()
        if len(state) != 1 + self.model.nq + self.model.nv:
            raise RollyardError("its states do not fit its model_file. Restore the file.")
        env.sim.reset()
        self.show(state)

    def show(self, state: np.ndarray) -> None:
        self._env.sim.set_state_from_flattened(state)
        self._env.sim.forward()

    def step(self, action: np.ndarray) -> float:
        """The reward."""
        reward = self._env.step(action)[1]
        mujoco.mj_kinematics(self.model, self.data)  # a step leaves the poses 2 ms behind
        return float(reward)

    def state(self) -> np.ndarray:
        return self._env.sim.get_state().flatten()

    def observe(self) -> dict[str, np.ndarray]:
        """Under robomimic's names."""
        found = self._env._get_observations(force_update=True)
        return {f"obs/{'object' if k == 'object-state' else k}": v for k, v in found.items()}

    def succeeded(self) -> bool:
        return bool(self._env._check_success())

    def hand(self) -> np.ndarray:
        site = self._robot.eef_site_id["right"]
        attitude = Rotation.from_matrix(self.data.site_xmat[site].reshape(3, 3))
        return np.concatenate([self.data.site_xpos[site], attitude.as_quat(scalar_first=True)])

    def opening(self) -> float:
        fingers = self.data.qpos[self._robot._ref_gripper_joint_pos_indexes["right"]]
        return float(np.abs(fingers).sum())

    def objects(self) -> np.ndarray:
        """The bodies that can move freely."""
        return self.model.jnt_bodyid[self.model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]

    def held(self) -> np.ndarray:
        """For each object, whether both fingers touch it."""
        model, pairs = self.model, self.data.contact.geom
        touches = []
        for side in ("left_finger", "right_finger"):
            names = self._robot.gripper["right"].important_geoms[side]
            others = pairs[:, ::-1][np.isin(pairs, [model.geom(name).id for name in names])]
            touches.append(np.isin(self.objects(), model.body_rootid[model.geom_bodyid[others]]))
        return touches[0] & touches[1]

    def top_of(self, body: int) -> float:
        model, data = self.model, self.data
        own = (model.body_rootid[model.geom_bodyid] == body) & (model.geom_group == 0)
        upward, (centres, halves) = data.geom_xmat[own, 6:], np.hsplit(model.geom_aabb[own], 2)
        tops = data.geom_xpos[own, 2] + (upward * centres + np.abs(upward) * halves).sum(axis=1)
        return float(tops.max())

    def steered(self, action: np.ndarray, then: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """The action that aims where `action` did from the pose `then`, plus `offset`."""
        controller, now = self._robot.part_controllers["right"], self.hand()
        axes = controller.origin_ori if controller.input_ref_frame == "base" else np.eye(3)
        if controller.input_type == "absolute":
            return action + np.pad(offset @ axes, (0, 4))

        was, is_now = (Rotation.from_quat(each[3:], scalar_first=True) for each in (then, now))
        error = np.array([then[:3] + offset - now[:3], (was * is_now.inv()).as_rotvec()]) @ axes
        low, high = controller.input_min, controller.input_max
        gain = (high - low) / (controller.output_max - controller.output_min)
        return np.append(
            (action[:6].clip(low, high) + gain * error.ravel()).clip(low, high), action[6]
        )

    @property
    def _robot(self) -> Any:
        return self._env.robots[0]


def _make(settings: Settings) -> Any:
    robosuite_assets()
    import robosuite

    controller = settings.controller
    is_pose = controller.get("type") == "OSC_POSE"
    if (
        len(settings.robots) != 1
        or not is_pose
        or controller.get("impedance_mode", "fixed") != "fixed"
    ):
        raise RollyardError(
            "it is not of one arm under OSC_POSE with fixed impedance, and only those can be "
            "replayed."
        )
    if settings.task not in robosuite.ALL_ENVIRONMENTS:
        raise RollyardError(unknown_name("task", settings.task, robosuite.ALL_ENVIRONMENTS))

    arm = _kept(controller, _CONTROLLER_KEYS) | {
        "type": "OSC_POSE",
        "input_type": "delta" if settings.is_delta else "absolute",
        "gripper": {"type": "GRIP"},
    }
    usual = {"interpolation": None, "ramp_ratio": 0.2}
    try:
        return robosuite.make(
            settings.task,
            robots=settings.robots,
            controller_configs={"type": "BASIC", "body_parts": {"right": usual | arm}},
            **_kept(settings.arguments, _TASK_KEYS) | _HEADLESS,
        )
    except Exception as error:  # its checks are assertions and look-ups
        raise RollyardError(
            f"robosuite cannot make its task ({str(error)[:200]}). Check the file's env_args."
        ) from None


def _kept(values: Mapping[str, Any], keys: set[str]) -> dict[str, Any]:
    return {key: values[key] for key in keys & values.keys()}
