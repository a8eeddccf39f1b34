"""An Episode from what a reader found, and from what the mapping says that it means."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rollyard.platform.core.case import Camera, Case, Goal, Gripper, Rig, Scene, Split
from rollyard.platform.core.episode import ArmTrack, Episode, EpisodeInfo, Outcome, ViewTrack
from rollyard.platform.core.imported import Body, Imported, ImportedRobot
from rollyard.platform.core.mapping import DataMapping
from rollyard.platform.formats.files.bad_data import BadData, BadValues
from rollyard.platform.formats.importing.arm_tracks import arm_tracks, led_to
from rollyard.platform.formats.importing.columns import joined, select
from rollyard.platform.formats.importing.pictures import developed
from rollyard.platform.formats.importing.timing import Timing
from rollyard.platform.formats.reader import RawEpisode
from rollyard.platform.storage.digest import digest_arrays

_UNNAMED = "unnamed"


@dataclass(frozen=True)
class Labels:
    """What an episode is given from outside its own files."""

    imported: Imported
    split: Split
    image_size: int | None = None  # the longest side that its frames may have


def assemble(raw: RawEpisode, rows: int, labels: Labels) -> Episode:
    mapping = labels.imported.mapping
    with _naming(raw.file):
        _require_sound(raw.columns, rows)
        timing = Timing(raw, rows, mapping)
        measured, executed = _tracks(raw.columns, rows, mapping)
        outcome = _outcome(raw, mapping)

    views = {}
    for name, camera in mapping.cameras.items():
        if camera.key not in raw.cameras:
            raise BadData(f"{raw.file} lacks the camera '{camera.key}'. Restore it from a copy.")
        with _naming(raw.cameras[camera.key].file):
            develop = partial(developed, name=name, camera=camera, most=labels.image_size)
            footage = raw.cameras[camera.key].read(develop)
            views[name] = ViewTrack(timing.of_camera(footage, camera), footage.frames)

    # Two data sets may give their episodes the same names, and `build` merges by id.
    firsts = {f"view {name}": view.frames[:1] for name, view in views.items()}
    scene = _scene(labels.imported, views, measured, executed)
    name = digest_arrays(labels.imported.episode + scene.body, {**raw.columns, **firsts})[:16]
    info = EpisodeInfo(
        id=name,
        origin="imported",
        policy="recorded",
        case=Case(
            id=name,
            scene_id=name,
            task=labels.imported.source,
            split=labels.split,
            scene=scene,
            goals=_goals(raw, mapping, timing.times),
            delay=mapping.delay or 0,
            time_limit=timing.times[-1],
            lift_height=0,
            hold_time=0,
        ),
        outcome=outcome,
        imported=labels.imported,
    )
    episode = Episode(info, timing.times, views, measured, executed)
    return replace(episode, channels=raw.columns, attachments=raw.attachments)


@contextmanager
def _naming(file: str) -> Iterator[None]:
    try:
        yield
    except BadValues as error:
        raise BadData(f"{file} {error}") from None


def _require_sound(columns: Mapping[str, np.ndarray], rows: int) -> None:
    if not rows:
        raise BadValues("has no frames for it. Take it out of the data set.")
    for name, values in columns.items():
        if len(values) != rows:
            raise BadValues(f"has {len(values)} rows of '{name}', not {rows}. Restore it.")
        if len(bad := np.flatnonzero(~np.isfinite(values).reshape(rows, -1).all(axis=1))):
            kind = "NaN" if np.isnan(values[bad[0]]).any() else "infinity"
            raise BadValues(f"has {kind} in '{name}' at frame {bad[0]}. Correct it.")


def _tracks(
    columns: Mapping[str, np.ndarray], rows: int, mapping: DataMapping
) -> tuple[ArmTrack, ArmTrack]:
    nothing, precede = np.empty((rows, 0)), mapping.action_precedes_frame
    measured = executed = ArmTrack(nothing, np.empty((rows, 0, 7)), nothing)
    if mapping.arm:
        measured, executed = arm_tracks(columns, mapping.arm, precede)

    state = joined(columns, mapping.state).astype(float) if mapping.state else nothing
    action = nothing if mapping.arm else state
    if mapping.action:
        action = joined(columns, mapping.action).astype(float)
        action = led_to(action, action * (mapping.action_meaning != "delta"), precede)
    return replace(measured, vector=state), replace(executed, vector=action)


def _outcome(raw: RawEpisode, mapping: DataMapping) -> Outcome:
    if mapping.outcome:
        return Outcome(mapping.outcome)
    if mapping.success:
        done = select(raw.columns, mapping.success, 1)[-1, 0] > 0
        return Outcome.SUCCESS if done else Outcome.FAILED
    return raw.outcome


def _goals(raw: RawEpisode, mapping: DataMapping, times: np.ndarray) -> tuple[Goal, ...]:
    given = () if mapping.instruction else raw.instructions
    return tuple(
        Goal(time=times[row], instruction=text, naming=None, wording="", target=0)
        for row, text in given or [(0, mapping.instruction or "")]
    )


def _scene(
    imported: Imported, views: Mapping[str, ViewTrack], measured: ArmTrack, executed: ArmTrack
) -> Scene:
    mapping, arm = imported.mapping, imported.mapping.arm
    assert mapping.fps and measured.vector is not None and executed.vector is not None
    state, action = measured.vector.shape[1], executed.vector.shape[1]
    name, joints = mapping.robot or _UNNAMED, measured.joints[0].tolist()
    robot = ImportedRobot(
        body=Body(name=name, state=state, action=action, poses=bool(arm), joints=len(joints)),
        data=imported.source,
        domain=mapping.domain,
        fps=mapping.fps,
        action_meaning=mapping.action_meaning if mapping.action else "absolute",
        commanded=has_commands(mapping),
    )
    rig = Rig(
        name=imported.source,
        cameras=tuple(Camera(name=name, mount="base", T_mount_camera=(), fovy=0) for name in views),
        image_size=max((max(view.frames.shape[1:3]) for view in views.values()), default=0),
        gripper=Gripper(stroke=arm.stroke) if arm else Gripper(),
    )
    return Scene(
        engine=None, objects=(), layout="", rig=rig, look=None, start_joints=joints, robot=robot
    )


def has_commands(mapping: DataMapping) -> bool:
    return bool(mapping.action or (mapping.arm and mapping.arm.commanded.position))
