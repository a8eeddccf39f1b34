"""An episode as outside formats have it: columns with one row for each frame."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from urllib.parse import quote

import numpy as np

from rollyard.platform.core.episode import ArmTrack, Episode, ViewTrack
from rollyard.platform.core.geometry.resample import nearest_index
from rollyard.platform.core.mapping import DataMapping
from rollyard.platform.core.observation import CONTROL_PERIOD
from rollyard.platform.formats.importing.arm_tracks import IDENTITY
from rollyard.platform.formats.importing.columns import joined
from rollyard.platform.formats.lerobot.layout import CAMERA_PREFIX, INDEXES

_POSE = ("x", "y", "z", "qw", "qx", "qy", "qz")


@dataclass(frozen=True)
class Naming:
    """What one format calls things."""

    state: str
    action: str
    taken: tuple[str, ...]  # by the writer itself
    camera: Callable[[Episode, str], str]
    channel: Callable[[Episode, str], str]


def _is_robomimic(episode: Episode) -> bool:
    imported = episode.info.imported
    is_foreign = episode.info.case.scene.robot is not None
    return bool(is_foreign and imported and imported.format in ("robomimic", "libero"))


def _robomimic_camera(episode: Episode, name: str) -> str:
    imported = episode.info.imported
    own = imported.mapping.cameras[name].key if imported and _is_robomimic(episode) else ""
    return own if own.startswith("obs/") else f"obs/{name}_image"


LEROBOT = Naming(
    state="observation.state",
    action="action",
    taken=("timestamp", "task", "outcome", "failure", *INDEXES),
    camera=lambda _, name: CAMERA_PREFIX + name,
    channel=lambda _, name: name.replace("/", "."),
)
ROBOMIMIC = Naming(
    state="obs/state",
    action="actions",
    taken=("obs",),
    camera=_robomimic_camera,
    channel=lambda episode, name: name if _is_robomimic(episode) else quote(name, safe=""),
)


def rows_of(view: ViewTrack, times: np.ndarray) -> np.ndarray:
    """A camera's frame for each row."""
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


def labels_of(episode: Episode) -> dict[str, str]:
    """`failure` is the perturbation's family if there was one, and otherwise the outcome."""
    info = episode.info
    family = info.perturbation.family if info.perturbation else info.outcome.value
    return {
        "outcome": info.outcome.value,
        "failure": family if info.failed else "none",
        "split": info.case.split,
        "origin": info.origin,
        "episode_id": info.id,
        "source_id": info.source,
    }


def ends_of(episode: Episode) -> tuple[np.ndarray, np.ndarray]:
    """For each row, whether it is the last, and whether it is the last of a success."""
    last = np.arange(len(episode)) == len(episode) - 1
    return last, last & episode.info.success


def number_names(episode: Episode) -> list[str] | None:
    """Of the state and the action of Rollyard's own arms."""
    if episode.info.case.scene.robot:
        return None
    joints = [f"joint{index + 1}" for index in range(episode.measured.joints.shape[1])]
    return [*joints, *_POSE, "gripper"]


def fps_of(episode: Episode) -> float:
    """A rollout from an imported start has the world model's rate, not its source's."""
    robot = episode.info.case.scene.robot
    return robot.fps if robot and episode.info.imported else 1 / CONTROL_PERIOD


def mapping_of(episode: Episode, naming: Naming) -> DataMapping:
    """What `columns_of` wrote."""
    info, columns = episode.info, columns_of(episode, naming)
    scene, robot, own = info.case.scene, info.case.scene.robot, info.imported
    values: dict[str, object] = {
        "robot": robot.body.name if robot else "panda" if scene.engine == "robosuite" else "rizon4",
        "domain": robot.domain if robot else domain_of(episode),
        "fps": fps_of(episode),
        "time": {"key": "time", "unit": "s"},
        "sync_tolerance": own.mapping.sync_tolerance if own else None,
        "delay": own.mapping.delay if own and robot else None,
        "cameras": {name: {"key": naming.camera(episode, name)} for name in episode.views},
        "state": [naming.state] * (naming.state in columns),
        "action": [naming.action] * (naming.action in columns and (not robot or robot.commanded)),
        "action_meaning": robot.action_meaning if robot else "absolute",
    }
    if "arm.tcp" in columns:
        stroke = scene.rig.gripper.stroke
        measured, commanded = (_arm(x, stroke, columns) for x in ("arm.", "arm.commanded_"))
        frames = {"stroke": stroke, "T_base_frame": IDENTITY, "T_tool_tcp": IDENTITY}
        if own and own.mapping.arm:
            commanded = {
                k: v for k, v in commanded.items() if getattr(own.mapping.arm.commanded, k)
            }
        values["arm"] = measured | frames | {"commanded": commanded}
    return DataMapping.model_validate(values)


def domain_of(episode: Episode) -> str | None:
    info = episode.info
    return (
        info.imported.mapping.domain
        if info.imported
        else "real"
        if info.origin == "real"
        else "sim"
    )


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
