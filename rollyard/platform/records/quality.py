"""Checks that an episode and its records must pass. A failed check gives its name as the reason."""

from collections.abc import Callable

import numpy as np

from rollyard.platform.core.episode import CUT_SHORT, Episode
from rollyard.platform.core.geometry.pose import angle_between
from rollyard.platform.core.observation import CONTROL_PERIOD
from rollyard.platform.records.record import Record
from rollyard.platform.robots.kinematics import kinematics_of
from rollyard.platform.rollout.events import find_events
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.tasks.pick.success import MISS_THRESHOLD, physical_outcome
from rollyard.platform.worlds.mujoco.simulation import Simulation

_SYNC_TOLERANCE = CONTROL_PERIOD / 4
_TCP_TOLERANCE = 0.002, 0.02  # m, rad
# A real camera's frame is some way behind the arm's reading, and a real arm is not its drawing.
_REAL_SYNC_TOLERANCE, _REAL_TCP_TOLERANCE = CONTROL_PERIOD, (0.005, 0.04)


def episode_fault(episode: Episode) -> str | None:
    """An imported robot's units and poses were checked at its import, and it has no model."""
    names = ("no_motion", "camera_sync") if episode.info.case.scene.robot else _EPISODE_CHECKS
    return next((name for name in names if not _EPISODE_CHECKS[name](episode)), None)


def record_fault(episode: Episode, record: Record) -> str | None:
    """For a record whose frame is still the episode's own."""
    inputs = record.inputs
    assert inputs.frame is not None
    seen = [episode.times[inputs.frame], *(step.time + CONTROL_PERIOD for step in inputs.history)]
    later = [
        g.instruction for g in episode.info.case.goals if g.time > inputs.observed_until + 1e-6
    ]
    leaked = record.pair is None and not set(later).isdisjoint([inputs.instruction, *inputs.notes])
    if leaked or max(seen) > inputs.observed_until + 1e-6:
        return "time_cutoff"

    if record.targets.mask.path and not episode.info.case.scene.robot:
        scene = episode.info.case.scene
        kinematics = kinematics_of(scene.simulator, scene.rig.gripper)
        joints: np.ndarray | None = episode.measured.joints[inputs.frame]
        for pose in np.array(record.targets.tcp)[1::3]:
            assert joints is not None
            if (joints := kinematics.inverse(pose, joints)) is None:
                return "reachability"
    return None


def reproduces(episode: Episode, catalogue: Catalogue) -> bool:
    """Whether its scene and commands give its object paths again, to a millimetre."""
    assert episode.truth is not None
    simulation = Simulation(episode.info.case, catalogue)
    simulation.restore(episode, 0)
    for frame in range(1, len(episode)):
        simulation.advance(episode.executed.at(frame))
    error = simulation.truth().object_poses[..., :3] - episode.truth.object_poses[..., :3]
    return bool(np.abs(error).max() < 1e-3)


def _units(episode: Episode) -> bool:
    """Metres, radians and seconds give values of these sizes."""
    stroke = episode.info.case.scene.rig.gripper.stroke
    return bool(np.allclose(np.diff(episode.times), CONTROL_PERIOD, rtol=0.5)) and all(
        np.abs(track.joints).max() < 2 * np.pi
        and np.abs(track.tcp).max() < 3
        and np.abs(track.gripper - stroke / 2).max() < 0.7 * stroke
        for track in (episode.measured, episode.executed)
    )


def _tcp_convention(episode: Episode) -> bool:
    """The stored TCP is where the stored joints put it: same point, axes and quaternion order."""
    scene, track = episode.info.case.scene, episode.measured
    kinematics = kinematics_of(scene.simulator, scene.rig.gripper)
    expected = np.array([kinematics.forward(joints) for joints in track.joints])
    distance, angle = _TCP_TOLERANCE if episode.truth else _REAL_TCP_TOLERANCE
    near = np.abs(expected[:, :3] - track.tcp[:, 0, :3]).max() < distance
    return bool(near and angle_between(expected, track.tcp[:, 0]).max() < angle)


def _camera_sync(episode: Episode) -> bool:
    info = episode.info
    tolerance = _SYNC_TOLERANCE if episode.truth else _REAL_SYNC_TOLERANCE
    if (robot := info.case.scene.robot) and info.imported:
        # From a step to its nearest row, and from there to that row's frame.
        tolerance = max(1 / robot.fps, CONTROL_PERIOD) / 2 + info.imported.mapping.tolerance
    return all(
        len(view.frames) == len(view.times) == len(episode)
        and np.abs(view.times - episode.times).max() <= tolerance
        for view in episode.views.values()
    )


def _event_order(episode: Episode) -> bool:
    """The events are those of the tracks, and in a success the lift follows a closing."""
    info = episode.info
    found = find_events(info.case, episode.times, episode.executed.gripper[:, 0], episode.truth)
    closings, lifts = info.frames_of("close"), info.frames_of("lifted")
    in_order = not info.success or bool(closings and lifts and closings[0] < lifts[-1])
    return found == info.events and (in_order or episode.truth is None)


def _label(episode: Episode) -> bool:
    info = episode.info
    if episode.truth is None or info.outcome in CUT_SHORT:
        return True
    threshold = info.perturbation.threshold if info.perturbation else MISS_THRESHOLD
    tcp = episode.measured.tcp[:, 0]
    return info.outcome == physical_outcome(info.case, episode.times, tcp, episode.truth, threshold)


_EPISODE_CHECKS: dict[str, Callable[[Episode], bool]] = {
    "no_motion": lambda episode: len(episode) > 1,
    "units": _units,
    "tcp_convention": _tcp_convention,
    "camera_sync": _camera_sync,
    "event_order": _event_order,
    "label": _label,
}
