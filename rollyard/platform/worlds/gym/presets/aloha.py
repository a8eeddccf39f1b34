"""ALOHA in simulation: two ViperX arms under joint control, and two tasks."""

from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.worlds.gym.presets.preset import Preset

_PACKAGES = ("gym-aloha==0.1.5", "mujoco==3.8.1", "dm-control==1.0.41", "gymnasium==1.4.0")
_TASKS = {
    "transfer_cube": "Pick up the cube with the right arm and transfer it to the left arm.",
    "insertion": "Insert the peg into the socket.",
}
_CHANNELS = [
    channel
    for arm in ("left", "right")
    for channel in (
        {"name": f"{arm}_joints", "size": 6, "kind": "joint", "unit": "rad", "arm": arm},
        {"name": f"{arm}_gripper", "size": 1, "kind": "gripper", "arm": arm},
    )
]


def preset(task: str, image_size: int | None) -> Preset:
    if task not in _TASKS:
        raise RollyardError(unknown_name("ALOHA task", task, _TASKS))
    height = image_size or 480
    config = {
        "arguments": {"task": task, "height": height, "width": 2 * round(height * 2 / 3)},
        "tasks": {task: {"instruction": _TASKS[task]}},
        "cameras": {"top": "pixels.top"},
        "state": [
            each | {"key": "agent_pos", "start": start}
            for each, start in zip(_CHANNELS, (0, 6, 7, 13), strict=True)
        ],
        "action": [x | {"meaning": "absolute", "starts_at": x["name"]} for x in _CHANNELS],
        "step_limit": 400,  # as ACT and LeRobot evaluate. gym-aloha registers 300.
        "share_process": True,
    }
    return Preset("aloha", "aloha_env:Aloha", _PACKAGES, config, height)
