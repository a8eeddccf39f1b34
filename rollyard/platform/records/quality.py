"""Checks that an episode and its records must pass. A failed check gives its name as the reason."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import Episode
from rollyard.platform.core.geometry.pose import angle_between
from rollyard.platform.records.record import Record
from rollyard.platform.robots.kinematics import kinematics_in
from rollyard.platform.rollout.events import find_events
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.worlds.mujoco.simulation import Simulation

_TCP_TOLERANCE = 0.002, 0.02  # m, rad
# A real arm is not its drawing.
_REAL_TCP_TOLERANCE = 0.005, 0.04


def episode_fault(episode: Episode) -> str | None:
    """Units and poses can be checked only against a model of the arm."""
    case = episode.info.case
    names = _EPISODE_CHECKS if isinstance(case, SceneCase) else ("no_motion", "camera_sync")
    return next((name for name in names if not _EPISODE_CHECKS[name](episode)), None)


def sound_records(episode: Episode, records: list[Record], counts: Counter[str]) -> list[Record]:
    faults = [record_fault(episode, record) for record in records]
    counts.update(f"filtered_records.{fault}" for fault in faults if fault)
    return [record for record, fault in zip(records, faults, strict=True) if not fault]


def record_fault(episode: Episode, record: Record) -> str | None:
    """For a record whose frame is still the episode's own."""
    inputs, case = record.inputs, episode.info.case
    assert inputs.frame is not None
    seen = [episode.times[inputs.frame], *(step.time + case.period for step in inputs.history)]
    later = [g.instruction for g in case.goals if g.time > inputs.observed_until + 1e-6]
    leaked = record.pair is None and not set(later).isdisjoint([inputs.instruction, *inputs.notes])
    if leaked or max(seen) > inputs.observed_until + 1e-6:
        return "time_cutoff"

    if record.targets.mask.path and isinstance(case, SceneCase):
        kinematics = kinematics_in(case.scene)
        joints: np.ndarray | None = episode.measured.joints[inputs.frame]
        for pose in record.targets.plan.tcp[1::3]:
            assert joints is not None
            if (joints := kinematics.inverse(pose, joints)) is None:
                return "reachability"
    return None


def reproduces(episode: Episode, catalogue: Catalogue) -> bool:
    """Whether its scene and commands give its object paths again, to a millimetre."""
    assert episode.truth is not None
    simulation = Simulation(SceneCase.of(episode.info.case), catalogue)
    simulation.restore(episode, 0)
    for frame in range(1, len(episode)):
        simulation.advance(episode.executed.at(frame))
    error = simulation.truth().object_poses[..., :3] - episode.truth.object_poses[..., :3]
    return bool(np.abs(error).max() < 1e-3)


def _units(episode: Episode) -> bool:
    """Metres, radians and seconds give values of these sizes."""
    stroke, period = episode.embodiment.stroke, episode.info.case.period
    return bool(np.allclose(np.diff(episode.times), period, rtol=0.5)) and all(
        np.abs(track.joints).max() < 2 * np.pi
        and np.abs(track.tcp).max() < 3
        and np.abs(track.gripper - stroke / 2).max() < 0.7 * stroke
        for track in (episode.measured, episode.executed)
    )


def _tcp_convention(episode: Episode) -> bool:
    """The stored TCP is where the stored joints put it: same point, axes and quaternion order."""
    scene, track = SceneCase.of(episode.info.case).scene, episode.measured
    expected = np.reshape([*map(kinematics_in(scene).forward, track.joints)], track.tcp.shape)
    distance, angle = _TCP_TOLERANCE if episode.truth else _REAL_TCP_TOLERANCE
    near = np.abs((expected - track.tcp)[..., :3]).max() < distance
    return bool(near and angle_between(expected, track.tcp).max() < angle)


def _camera_sync(episode: Episode) -> bool:
    info = episode.info
    # A real camera's frame is some way behind the arm's reading.
    tolerance = info.sync_tolerance or info.case.period * (0.25 if episode.truth else 1)
    return all(
        len(view.frames) == len(view.times) == len(episode)
        and np.abs(view.times - episode.times).max() <= tolerance
        for view in episode.views.values()
    )


def _event_order(episode: Episode) -> bool:
    """The events are those of the tracks."""
    info = episode.info
    return find_events(info.case, episode.times, episode.executed, episode.truth) == info.events


_EPISODE_CHECKS: dict[str, Callable[[Episode], bool]] = {
    "refusal": lambda episode: not episode.info.case.refusal,  # it has no motion to learn
    "no_motion": lambda episode: len(episode) > 1,
    "units": _units,
    "tcp_convention": _tcp_convention,
    "camera_sync": _camera_sync,
    "event_order": _event_order,
}
