"""An episode as outside formats have it: columns with one row for each frame."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Literal, get_args
from urllib.parse import quote

import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.embodiment import ActionMeaning, Channel, Embodiment
from rollyard.platform.core.episode import ArmTrack, Episode, ViewTrack
from rollyard.platform.core.geometry.resample import nearest_index
from rollyard.platform.core.mapping import DataMapping
from rollyard.platform.formats.arm_tracks import IDENTITY
from rollyard.platform.formats.columns import joined, parse_key
from rollyard.platform.formats.exporting.labels import TEXTS
from rollyard.platform.formats.reader import short_name

# LeRobot's names.
CAMERA_PREFIX = "observation.images."
INDEXES = ("frame_index", "episode_index", "index", "task_index")  # only number a row

_POSE = ("x", "y", "z", "qw", "qx", "qy", "qz")


@dataclass(frozen=True)
class Naming:
    """What one format calls things."""

    state: str
    action: str
    reference: str
    taken: tuple[str, ...]  # by the writer itself
    camera: Callable[[Episode, str], str]
    channel: Callable[[Episode, str], str]
    environment: Callable[[Episode], str]  # where a whole file can name only one


def _is_robomimic(episode: Episode) -> bool:
    imported = episode.info.imported
    is_foreign = not isinstance(episode.info.case, SceneCase)
    return bool(is_foreign and imported and imported.format in ("robomimic", "libero"))


def _robomimic_camera(episode: Episode, name: str) -> str:
    imported = episode.info.imported
    own = imported.mapping.cameras[name].key if imported and _is_robomimic(episode) else ""
    return own if own.startswith("obs/") else f"obs/{name}_image"


def _robomimic_environment(episode: Episode) -> str:
    return json.loads(episode.attachments.get("env_args", "{}")).get("env_name", "none")


def _lerobot_camera(episode: Episode, name: str) -> str:
    """A LeRobot source's own key, unless a mapping renamed that camera."""
    imported = episode.info.imported
    if imported and imported.format == "lerobot" and name in imported.mapping.cameras:
        key = imported.mapping.cameras[name].key
        if short_name(key) == name and "/" not in key:
            return key
    return CAMERA_PREFIX + name


LEROBOT = Naming(
    state="observation.state",
    action="action",
    reference=CAMERA_PREFIX + "reference",
    taken=("timestamp", "task", *TEXTS, *INDEXES),
    camera=_lerobot_camera,
    channel=lambda _, name: name.replace("/", "."),
    environment=lambda _: "",
)
ROBOMIMIC = Naming(
    state="obs/state",
    action="actions",
    reference="obs/reference_image",
    taken=("obs",),
    camera=_robomimic_camera,
    channel=lambda episode, name: name if _is_robomimic(episode) else quote(name, safe=""),
    environment=_robomimic_environment,
)


def rows_of(view: ViewTrack, times: np.ndarray) -> np.ndarray:
    """A camera's frame for each row. One that was drawn for a later row would show the future."""
    if len(view.times) and np.isin(view.times, times).all():
        return (view.times.searchsorted(times, side="right") - 1).clip(0)
    return nearest_index(view.times, times)


def columns_of(
    episode: Episode, naming: Naming, without: Collection[str] = ()
) -> dict[str, np.ndarray]:
    """Row t holds frame t and the command that followed it. `without` names channels."""
    measured, executed = episode.measured, episode.executed
    following = executed.taken(np.arange(1, len(episode) + 1).clip(max=len(episode) - 1))
    columns = {naming.state: _vector(measured), naming.action: _vector(following)}

    # A source's own numbers keep their type, and its last action, which led to no frame.
    skipped = {*without}
    if episode.channels and (imported := episode.info.imported):
        mapping = imported.mapping
        action = () if mapping.action_precedes_frame else mapping.action
        for name, keys in ((naming.state, mapping.state), (naming.action, action)):
            if keys:
                columns[name] = joined(episode.channels, keys)
                skipped |= {*keys} & {name} if len(keys) == 1 else set()

    columns["time"] = episode.times
    for name, view in episode.views.items():
        columns[f"camera_time.{name}"] = view.times[rows_of(view, episode.times)]
    for prefix, track in (("arm.", measured), ("arm.commanded_", following)):
        parts = {"joints": track.joints, "tcp": track.tcp, "gripper": track.gripper}
        columns |= {prefix + k: _rows(each) for k, each in parts.items()}

    columns = {name: each for name, each in columns.items() if each.size}
    for name in (each for each in episode.channels if each not in skipped):
        key = naming.channel(episode, name)
        while key in columns or key in naming.taken:
            key = f"source.{key}"
        columns[key] = episode.channels[name]
    return columns


def ends_of(episode: Episode) -> tuple[np.ndarray, np.ndarray]:
    """For each row, whether it is the last, and whether it is the last of a success."""
    last = np.arange(len(episode)) == len(episode) - 1
    return last, last & episode.info.success


def number_names(robot: Embodiment, side: Literal["state", "action"]) -> list[str]:
    """Of the state's column or the action's."""
    channels: tuple[Channel, ...] = getattr(robot, side)
    if own := [each for each in channels if each.track == "vector"]:
        return [f"{x.name}.{i}" if x.size > 1 else x.name for x in own for i in range(x.size)]
    arms = [f"{x.arm}_" * bool(x.arm) for x in robot.state if x.track == "tcp"]
    joints = [f"joint{index + 1}" for index in range(robot.joints // max(len(arms), 1))]
    return [arm + name for names in (joints, _POSE, ["gripper"]) for arm in arms for name in names]


def source_names(
    episode: Episode, naming: Naming, columns: Mapping[str, np.ndarray]
) -> dict[str, list[str]]:
    """What its source calls the numbers of each of `columns`, which `columns_of` gave."""
    if not (imported := episode.info.imported):
        return {}
    mapping, found = imported.mapping, dict[str, list[str]]()
    named = {k: np.array([x]) for k, x in mapping.names.items() if k in episode.channels}
    for name, row in named.items():
        found |= {k: row[0].tolist() for k, x in columns.items() if x is episode.channels[name]}
    for column, keys in ((naming.state, mapping.state), (naming.action, mapping.action)):
        if keys and all(parse_key(key, named)[0] in named for key in keys):
            found[column] = joined(named, keys)[0].tolist()
    return found


def fps_of(episode: Episode) -> float:
    case = episode.info.case
    return case.step_rate or case.embodiment.rate


def mapping_of(episode: Episode, naming: Naming) -> DataMapping:
    """What `columns_of` wrote."""
    info, columns = episode.info, columns_of(episode, naming)
    robot, own = episode.embodiment, info.imported
    # Of a robot that follows waypoints, the action's column holds its set-points.
    actions = [each for each in robot.action if each.track == "vector"] or robot.action[:1]
    meanings = [x for x in get_args(ActionMeaning.__value__) if robot.action_is(x).all()]
    has_action = naming.action in columns and all(each.commanded for each in actions)
    values: dict[str, object] = {
        "robot": robot.name,
        "domain": info.domain,
        "fps": fps_of(episode),
        "time": {"key": "time", "unit": "s"},
        "sync_tolerance": own.mapping.sync_tolerance if own else None,
        "delay": info.case.delay if info.case.delay_known and not robot.has_servos else None,
        "cameras": {name: {"key": naming.camera(episode, name)} for name in episode.views},
        "state": [naming.state] if naming.state in columns else [],
        "action": [naming.action] if has_action else [],
        "action_meaning": next(iter(meanings), None),
    }
    if "arm.tcp" in columns and robot.hands == 1:
        stroke = robot.stroke
        measured, commanded = (_arm(x, stroke, columns) for x in ("arm.", "arm.commanded_"))
        frames = {"stroke": stroke, "T_base_frame": IDENTITY, "T_tool_tcp": IDENTITY}
        if own and own.mapping.arm:
            commanded = {
                k: v for k, v in commanded.items() if getattr(own.mapping.arm.commanded, k)
            }
        values["arm"] = measured | frames | {"commanded": commanded}
    return DataMapping.model_validate(values)


def _arm(prefix: str, stroke: float, columns: dict[str, np.ndarray]) -> dict[str, object]:
    joints = f"{prefix}joints"
    return {
        "position": {"key": f"{prefix}tcp[0:3]", "unit": "m"},
        "rotation": {"key": f"{prefix}tcp[3:7]", "form": "quat_wxyz"},
        "opening": {"key": f"{prefix}gripper", "closed": 0, "open": stroke},
        "joints": {"key": joints, "unit": "rad"} if joints in columns else None,
    }


def _vector(track: ArmTrack) -> np.ndarray:
    if track.vector is not None and track.vector.size:
        return track.vector
    return np.column_stack([track.joints, _rows(track.tcp), track.gripper])


def _rows(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), values[0].size)
