"""What a column's name says in these formats. It says which numbers, and never their meaning."""

import re
from collections.abc import Collection, Iterable

from rollyard.platform.contracts.mapping import CameraColumn, DataMapping

_STATES = ("observation.state", "obs/state", "state")
_ACTIONS = ("action", "actions")
# robomimic's and UMI's, LIBERO's, and those of diffusion_policy's real arm.
_PROPRIOCEPTION = re.compile(
    r"(obs/)?robot\d+_(eef_(pos|quat|rot_axis_angle)|gripper_(qpos|width))"
    r"|obs/(ee_pos|ee_ori|gripper_states|joint_states)|robot_(eef_pose|joint)"
)
_DECORATION = re.compile(r"^(observation\.images\.|observation\.|obs/)|(?<=\w)_image$")


def usual_columns(names: Collection[str]) -> DataMapping:
    state = [name for name in _STATES if name in names][:1]
    return DataMapping(
        state=state or sorted(filter(_PROPRIOCEPTION.fullmatch, names)),
        action=[name for name in _ACTIONS if name in names][:1],
    )


def named_cameras(keys: Iterable[str]) -> dict[str, CameraColumn]:
    """Each under its short name, which becomes that of a folder."""
    cameras: dict[str, CameraColumn] = {}
    for key in keys:
        name = re.sub(r"[^\w.-]|^[.-]", "_", _DECORATION.sub("", key))[:56] or "camera"
        cameras[f"{name}_{len(cameras)}" if name in cameras else name] = CameraColumn(key=key)
    return cameras
