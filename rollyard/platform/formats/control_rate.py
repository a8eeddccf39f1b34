"""An imported episode as the models take it: at the control rate, with square views of one size."""

from dataclasses import replace

import numpy as np

from rollyard.platform.core.case import VIEWS, Case
from rollyard.platform.core.episode import Episode, ViewTrack
from rollyard.platform.core.geometry.resample import mean_between, nearest_index
from rollyard.platform.core.imported import ImportedRobot
from rollyard.platform.core.observation import CONTROL_PERIOD
from rollyard.platform.formats.importing.pictures import resized
from rollyard.platform.formats.importing.timing import covered
from rollyard.platform.rollout.events import find_events


def seen_at(case: Case, size: int) -> Case:
    """With its cameras at this size, and in the order of Rollyard's own."""
    if not case.scene.robot:
        return case

    def rank(name: str) -> tuple[int, str]:
        return VIEWS.index(name) if name in VIEWS else len(VIEWS), name

    cameras = tuple(sorted(case.scene.rig.cameras, key=lambda camera: rank(camera.name)))
    rig = case.scene.rig.model_copy(update={"cameras": cameras, "image_size": size})
    return case.model_copy(update={"scene": case.scene.model_copy(update={"rig": rig})})


def at_control_rate(episode: Episode, size: int) -> Episode:
    """Rows and frames are chosen by their times. Those before every camera has begun, and after
    one has ended, are left out. An episode of Rollyard's own arms is returned as it is."""
    info, times = episode.info, episode.times
    if not (robot := info.case.scene.robot):
        return episode

    tolerance = info.imported.mapping.tolerance if info.imported else CONTROL_PERIOD / 2
    seen = np.ones(len(times), bool)
    for view in episode.views.values():
        seen &= covered(times, view.times, tolerance)
    first, last = times[seen][[0, -1]] if seen.any() else times[[0, 0]]

    steps = np.round(CONTROL_PERIOD * np.arange(int((last - first) / CONTROL_PERIOD + 1.001)), 9)
    rows = nearest_index(times, first + steps)
    case, views = seen_at(info.case, size), {}
    for name in (camera.name for camera in case.scene.rig.cameras):
        view = episode.views[name]
        frames = nearest_index(view.times, times[rows])
        pixels = view.frames[frames] if len(view.frames) else view.frames
        views[name] = ViewTrack(view.times[frames] - first, resized(pixels, (size, size)))

    measured, executed = episode.measured.taken(rows), episode.executed.taken(rows)
    for track in (measured, executed):
        track.gripper.clip(0, case.scene.rig.gripper.stroke, out=track.gripper)
    assert episode.executed.vector is not None and executed.vector is not None
    executed.vector[1:] = actions_per_step(robot, times, episode.executed.vector, first + steps)

    goals = tuple(x.model_copy(update={"time": max(x.time - first, 0)}) for x in case.goals)
    case = case.model_copy(update={"goals": goals})
    events = find_events(case, steps, executed.gripper[:, 0], None) if robot.body.poses else ()
    return replace(
        episode,
        info=info.model_copy(update={"case": case, "events": events}),
        times=steps,
        views=views,
        measured=measured,
        executed=executed,
        channels={},
    )


def actions_per_step(
    robot: ImportedRobot, times: np.ndarray, actions: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """One action for each step between `ends`, where `actions[i]` holds up to `times[i]`.

    A set-point replaces those before it. Any other action may add up, so all of a step's count.
    """
    if robot.action_meaning == "absolute" or not actions.shape[1]:
        return actions[nearest_index(times, ends[1:])]
    return mean_between(times, actions, ends)
