"""robosuite's Panda tasks, set up as robomimic's data sets and evaluations have them."""

from typing import Any

from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.worlds.gym.presets.preset import Preset

_PACKAGES = ("robosuite==1.5.1", "mujoco==3.2.6", "numpy==2.5.5", "gymnasium==1.4.0")
_USUAL = ("agentview", "robot0_eye_in_hand")
# The instruction, the most steps, the cameras and their size.
_TASKS = {
    "Lift": ("Lift the cube.", 400, _USUAL, 84),
    "PickPlaceCan": ("Put the can in its bin.", 400, _USUAL, 84),
    "NutAssemblySquare": ("Put the square nut on the square peg.", 400, _USUAL, 84),
    "ToolHang": (
        "Put the hook in the stand, and hang the wrench on it.",
        700,
        ("sideview", "robot0_eye_in_hand"),
        240,
    ),
    "TwoArmTransport": (
        "Take the red cube out of the far bin, and hand the hammer over into that bin.",
        700,
        ("shouldercamera0", "shouldercamera1", "robot0_eye_in_hand", "robot1_eye_in_hand"),
        84,
    ),
}


def preset(task: str, image_size: int | None) -> Preset:
    if task not in _TASKS:
        raise RollyardError(unknown_name("robosuite task", task, _TASKS))
    instruction, steps, cameras, usual = _TASKS[task]
    size, arms = image_size or usual, ["robot0", "robot1"][: 1 + task.startswith("TwoArm")]
    config = {
        "arguments": {
            "task": task,
            "robots": ["Panda"] * len(arms),
            "controller": {"input_ref_frame": "world"},
            "lite_physics": False,
            "cameras": cameras,
            "image_size": size,
        },
        "tasks": {task: {"instruction": instruction}},
        "cameras": {name: f"{name}_image" for name in cameras},
        "orientation": "upside_down",
        "state": [channel for arm in arms for channel in hand_state(arm, "eef_quat")],
        "sensed": ["robot*"],
        "action": [channel for arm in arms for channel in hand_action(arm)],
        "step_limit": steps,
        "stop_at_success": True,
    }
    return Preset(
        "+".join(["Panda"] * len(arms)), "robosuite_env:Robosuite", _PACKAGES, config, size
    )


def hand_state(arm: str, rotation: str) -> list[dict[str, Any]]:
    facts: dict[str, dict[str, Any]] = {
        "eef_pos": {"size": 3, "kind": "tcp_pose", "frame": "world", "unit": "m"},
        rotation: {},
        "gripper_qpos": {"kind": "gripper", "unit": "m"},
    }
    return [{"name": f"{arm}_{x}", "key": f"{arm}_{x}", "arm": arm, **facts[x]} for x in facts]


def hand_action(arm: str) -> list[dict[str, Any]]:
    """A move of 1 is 5 cm, a turn of 1 is 0.5 rad about a fixed axis, and a grip of 1 closes."""
    delta = {"size": 3, "frame": "world", "meaning": "delta", "arm": arm}
    return [
        {"name": f"{arm}_move", "kind": "tcp_delta", **delta},
        {"name": f"{arm}_turn", **delta},
        {"name": f"{arm}_grip", "kind": "gripper", "meaning": "absolute", "arm": arm},
    ]
