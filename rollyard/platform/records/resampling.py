"""An episode as the models take it: at one rate, with square views of one size."""

from dataclasses import dataclass, replace

import numpy as np

from rollyard.platform.core.case import Case
from rollyard.platform.core.embodiment import View
from rollyard.platform.core.episode import Episode, ViewTrack
from rollyard.platform.core.geometry.resample import actions_per_step, covered, nearest_index
from rollyard.platform.core.scene import VIEWS
from rollyard.platform.core.transforms import resized
from rollyard.platform.rollout.events import find_events


@dataclass(frozen=True)
class Resampling:
    """A case with calibrated cameras stays as it is, since its calibration would not survive."""

    size: int
    rate: float

    def case(self, case: Case) -> Case:
        if case.calibration:
            return case
        names = sorted(case.embodiment.views, key=_rank)
        cameras = tuple(View(name=name, height=self.size, width=self.size) for name in names)
        robot = case.embodiment.model_copy(update={"cameras": cameras})
        return case.model_copy(update={"embodiment": robot, "step_rate": self.rate})

    def source_rows(self, episode: Episode) -> tuple[np.ndarray, np.ndarray]:
        """The time and the nearest row of each step, for as long as every camera runs."""
        times = episode.times
        tolerance = episode.info.sync_tolerance or 0.5 / self.rate
        seen = np.ones(len(times), bool)
        for view in episode.views.values():
            seen &= covered(times, view.times, tolerance)
        first, last = times[seen][[0, -1]] if seen.any() else times[[0, 0]]
        steps = first + np.round(np.arange(int((last - first) * self.rate + 1.001)) / self.rate, 9)
        return steps, nearest_index(times, steps)

    def episode(self, episode: Episode) -> Episode:
        """Rows and frames are chosen by their times."""
        if episode.info.case.calibration:
            return episode
        info, robot, times = episode.info, episode.embodiment, episode.times
        case, (steps, rows) = self.case(info.case), self.source_rows(episode)
        first, views = steps[0], {}
        for name in case.embodiment.views:
            view = episode.views[name]
            frames = nearest_index(view.times, times[rows])
            pixels = view.frames[frames] if len(view.frames) else view.frames
            views[name] = ViewTrack(view.times[frames] - first, resized(pixels, (self.size,) * 2))

        measured, executed = episode.measured.taken(rows), episode.executed.taken(rows)
        for track in (measured, executed):
            track.gripper.clip(0, robot.stroke, out=track.gripper)
        if robot.action_size:
            assert episode.executed.vector is not None and executed.vector is not None
            is_absolute = robot.action_is("absolute")
            executed.vector[1:] = actions_per_step(
                is_absolute, times, episode.executed.vector, steps
            )

        goals = tuple(x.model_copy(update={"time": max(x.time - first, 0)}) for x in case.goals)
        case, steps = case.model_copy(update={"goals": goals}), np.round(steps - first, 9)
        # From a step to its nearest row, and from there to that row's frame.
        tolerance = max(info.case.period, 1 / self.rate) / 2 + (info.sync_tolerance or 0) + 1e-6
        changes = {"case": case, "events": find_events(case, steps, executed, None), "rounds": ()}
        for name in ("failure", "correction"):
            if moment := getattr(info, name):
                time = moment.time - first
                frame = min(int(steps.searchsorted(time - 1e-6)), len(steps) - 1)
                changes[name] = moment.model_copy(update={"time": time, "frame": frame})
        return replace(
            episode,
            info=info.model_copy(update=changes | {"sync_tolerance": tolerance}),
            times=steps,
            views=views,
            measured=measured,
            executed=executed,
            channels={},
            progress=None if episode.progress is None else episode.progress[rows],
        )


def _rank(name: str) -> tuple[int, str]:
    """Cameras that are named like those of Rollyard's own scenes come in that order."""
    return VIEWS.index(name) if name in VIEWS else len(VIEWS), name
