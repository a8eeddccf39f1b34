"""An Episode from what a reader found, and from what the mapping says that it means."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rollyard.platform.core.case import Case, Goal, Split
from rollyard.platform.core.embodiment import UNNAMED, Channel, Embodiment, View, arm_channels
from rollyard.platform.core.episode import (
    ROBOSUITE,
    ArmTrack,
    Episode,
    EpisodeInfo,
    Outcome,
    ViewTrack,
)
from rollyard.platform.core.mapping import CameraColumn, DataMapping, Imported
from rollyard.platform.formats.arm_tracks import arm_tracks, led_to
from rollyard.platform.formats.columns import joined, select
from rollyard.platform.formats.files.bad_data import BadData, BadValues
from rollyard.platform.formats.importing.pictures import developed
from rollyard.platform.formats.importing.timing import Timing
from rollyard.platform.formats.reader import Develop, Footage, RawCamera, RawEpisode
from rollyard.platform.storage.digest import digest_arrays

_ARM_NAMES = ("joints", "tcp", "gripper")
_BLACK = 8  # the brightest that a black frame comes out of a video


@dataclass(frozen=True)
class Labels:
    """What an episode is given from outside its own files."""

    imported: Imported
    split: Split
    image_size: int | None = None  # the longest side that its frames may have


def assemble(raw: RawEpisode, rows: int, labels: Labels) -> Episode:
    mapping = labels.imported.mapping
    with _naming(raw.file):
        _require_sound(raw.columns, rows, mapping)
        timing = Timing(raw, rows, mapping)
        measured, executed = _tracks(raw.columns, rows, mapping)
        outcome = _outcome(raw, mapping)

    views = {}
    for name, camera in mapping.cameras.items():
        footage = _footage(raw, name, camera, labels.image_size)
        with _naming(raw.cameras[camera.key].file):
            views[name] = ViewTrack(timing.of_camera(footage, camera), footage.frames)
    reference = _reference(raw, mapping, labels.image_size)

    # Two data sets may give their episodes the same names, and `build` merges by id.
    firsts = {f"view {name}": view.frames[:1] for name, view in views.items()}
    imported, embodiment = labels.imported, _embodiment(mapping, raw.columns, views, measured)
    name = digest_arrays(labels.imported.episode + embodiment.key, {**raw.columns, **firsts})[:16]
    info = EpisodeInfo(
        id=name,
        origin="imported",
        policy="recorded",
        case=Case(
            id=name,
            scene_id=name,
            task=imported.source,
            task_kind=imported.source,
            split=labels.split,
            embodiment=embodiment,
            goals=_goals(raw, mapping, timing.times, reference is not None),
            delay=mapping.delay or 0,
            delay_known=mapping.delay is not None,
            time_limit=timing.times[-1],
        ),
        outcome=outcome,
        simulator=raw.simulator and ROBOSUITE + raw.simulator,
        domain=mapping.domain,
        credit=imported.source,
        licence=imported.licence,
        sync_tolerance=mapping.tolerance,
        imported=imported,
    )
    episode = Episode(info, timing.times, views, measured, executed, reference=reference)
    return replace(episode, channels=raw.columns, attachments=raw.attachments)


@contextmanager
def _naming(file: str) -> Iterator[None]:
    try:
        yield
    except BadValues as error:
        raise BadData(f"{file} {error}") from None


def _footage(raw: RawEpisode, name: str, camera: CameraColumn, most: int | None) -> Footage:
    if camera.key not in raw.cameras:
        raise BadData(f"{raw.file} lacks the camera '{camera.key}'. Restore it from a copy.")
    with _naming(raw.cameras[camera.key].file):
        return raw.cameras[camera.key].read(partial(developed, name=name, camera=camera, most=most))


def _reference(raw: RawEpisode, mapping: DataMapping, most: int | None) -> np.ndarray | None:
    if (
        not mapping.reference or mapping.reference not in raw.cameras
    ):  # as in a replay, which draws only the views
        return None
    frames = _footage(raw, "reference", CameraColumn(key=mapping.reference), most).frames
    picture = frames[len(frames) // 2].copy()
    return picture if picture.max() > _BLACK else None


def _require_sound(columns: Mapping[str, np.ndarray], rows: int, mapping: DataMapping) -> None:
    """A number that the mapping does not use may be missing."""
    if not rows:
        raise BadValues("has no frames for it. Take it out of the data set.")
    for name, values in columns.items():
        if len(values) != rows:
            raise BadValues(f"has {len(values)} rows of '{name}', not {rows}. Restore it.")
        if name in mapping.names and len(mapping.names[name]) != values[0].size:
            raise BadValues(
                f"has {values[0].size} numbers in '{name}', and {len(mapping.names[name])} `names` "
                "for them. Correct the names."
            )
    for name in mapping.column_keys:
        values = select(columns, name)
        if len(bad := np.flatnonzero(~np.isfinite(values).all(axis=1))):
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


def _outcome(raw: RawEpisode, mapping: DataMapping) -> str:
    if mapping.outcome:
        return Outcome(mapping.outcome)
    if mapping.success:
        done = select(raw.columns, mapping.success, 1)[-1, 0] > 0
        return Outcome.SUCCESS if done else Outcome.FAILED
    return raw.outcome


def _goals(
    raw: RawEpisode, mapping: DataMapping, times: np.ndarray, pictured: bool
) -> tuple[Goal, ...]:
    given = () if mapping.instruction else raw.instructions
    return tuple(
        Goal(time=times[row], instruction=text, pictured=pictured)
        for row, text in given or [(0, mapping.instruction or "")]
    )


def _embodiment(
    mapping: DataMapping,
    columns: Mapping[str, np.ndarray],
    views: Mapping[str, ViewTrack],
    measured: ArmTrack,
) -> Embodiment:
    def channels(keys: Sequence[str], **known: Any) -> list[Channel]:
        sizes = {key: keys.count(key) * select(columns, key).shape[1] for key in keys}
        return [
            Channel(name=f"source.{key}" if key in _ARM_NAMES else key, size=size, **known)
            for key, size in sizes.items()
        ]

    state, action = (
        channels(mapping.state),
        channels(mapping.action, meaning=mapping.action_meaning),
    )
    if arm := mapping.arm:
        state += arm_channels(measured.joints.shape[1], arm.stroke)
        given = (arm.commanded.position, arm.commanded.opening)
        for channel, command in zip(arm_channels(0, arm.stroke), given, strict=True):
            action.append(channel.model_copy(update={"commanded": bool(command)}))
    elif not action:
        action = channels(mapping.state, meaning="absolute", commanded=False)

    assert mapping.fps
    shapes = {name: view.frames.shape for name, view in views.items()}
    return Embodiment(
        name=mapping.robot or UNNAMED,
        state=tuple(state),
        action=tuple(action),
        cameras=tuple(View(name=name, height=x[1], width=x[2]) for name, x in shapes.items()),
        rate=mapping.fps,
    )


def has_commands(mapping: DataMapping) -> bool:
    return bool(mapping.action or (mapping.arm and mapping.arm.commanded.position))


def camera_keys(episode: Episode) -> dict[str, str]:
    """For each view, its name in the data set."""
    assert episode.info.imported
    return {view: episode.info.imported.mapping.cameras[view].key for view in episode.views}


def with_other_data(
    original: Episode, columns: Mapping[str, np.ndarray], films: Mapping[str, np.ndarray]
) -> Episode:
    """An episode with its source's meaning, but with these columns and frames, by their keys."""
    info = original.info
    assert info.imported
    label = f"The replay of {info.name}"
    cameras = {key: RawCamera(label, partial(_as_drawn, each)) for key, each in films.items()}
    raw = RawEpisode(label, columns, cameras, attachments=original.attachments)
    return replace(assemble(raw, len(original), Labels(info.imported, info.case.split)), info=info)


def _as_drawn(frames: np.ndarray, develop: Develop) -> Footage:
    return Footage(frames)
