"""An imported demonstration with simulator states, ready to be run again with other actions."""

from dataclasses import dataclass, replace

import numpy as np

from rollyard.platform.core.episode import ArmTrack, Episode, Outcome, TruthTrack
from rollyard.platform.failures.staged.source import FINGER_CLEARANCE, Change, Replay, Source
from rollyard.platform.tasks.pick.case import PickOutcome
from rollyard.platform.tasks.pick.failures.robosuite_task import RobosuiteTask

_RAMP_TIME = 0.6  # s
_CLOSING_LAG = 0.4  # s
_STROKE = 0.1  # m, where the import does not say


@dataclass(frozen=True)
class DemoReplay(Replay):
    columns: dict[str, np.ndarray]  # as its source's file would hold them


class Demonstration(Source):
    """Its hand aims where the source's did, plus the offset, through the task's own controller.
    The replay's actions are therefore of the same kind as the data set's."""

    def __init__(self, episode: Episode, task: RobosuiteTask, threshold: float) -> None:
        """`unfit` then says why it cannot be a source, or is empty."""
        self._task, self._scene = task, episode.attachments["model_file"]
        self._states, self._actions = (
            episode.channels[k].astype(float) for k in ("states", "actions")
        )
        self.original, self.threshold, self.runs = episode, threshold, 0
        self.arms, self.end = (0,), len(episode) - 1

        shut = np.append(False, self._actions[:-1, -1] > 0)
        closings = np.flatnonzero(shut[1:] & ~shut[:-1]) + 1
        self.unfit = "the gripper does not close exactly once"
        if len(closings) != 1 or self._actions.shape[1:] != (7,):
            return

        self.stroke = episode.embodiment.stroke or _STROKE
        self.closing, self._openings = int(closings[0]), self.stroke * ~shut
        task.begin(self._scene, self._states[0])
        self._path = np.array([self._hand_in(state) for state in self._states])
        same = self._play(Change(), np.zeros(len(episode)))
        rises = np.ptp(same.truth.object_poses[..., 2], axis=0) * same.truth.held.any(axis=0)
        self.unfit = "its own actions do not grasp an object and succeed in robosuite 1.5"
        if same.outcome != Outcome.SUCCESS or not rises.any():
            return

        self.target = int(rises.argmax())
        self.episode = replace(episode, measured=same.measured, executed=same.executed)
        self.truth, self.unfit = same.truth, ""

        self.closing_lag = int(episode.times.searchsorted(_CLOSING_LAG))
        task.show(self._states[self.closing - 1])
        top = task.top_of(task.objects()[self.target])
        above = self._path[: self.closing, 2] > top + FINGER_CLEARANCE
        self.clear_frame = max(int(np.flatnonzero(above).max(initial=1)), 1)

    def run(self, change: Change) -> DemoReplay:
        self.runs += 1
        times = self.original.times
        clear = times[self.clear_frame]
        ramp = np.interp(times, (max(clear - _RAMP_TIME, 0), clear), (0, 1)) * any(change.offset)
        replay = self._play(change, ramp)

        heights = replay.truth.object_poses[:, self.target, 2]
        moved = float(np.abs(heights - heights[0]).max())
        missed = replay.outcome != Outcome.SUCCESS and moved < self.threshold
        return replace(
            replay, displacement=moved, outcome=PickOutcome.MISS if missed else replay.outcome
        )

    def _hand_in(self, state: np.ndarray) -> np.ndarray:
        self._task.show(state)
        return self._task.hand()

    def _play(self, change: Change, ramp: np.ndarray) -> DemoReplay:
        """Row t holds a state, and the action that leads to frame t + 1."""
        task, count = self._task, len(self._states)
        openings = self._openings if change.gripper is None else change.gripper
        regrip = openings != self._openings
        task.begin(self._scene, self._states[0])

        rows, bodies = [], task.objects()
        for row, following in enumerate(np.arange(1, count + 1).clip(max=count - 1)):
            offset = ramp[following] * np.array(change.offset)
            action = task.steered(self._actions[row], self._path[row], offset)
            if regrip[following]:
                action[-1] = -1 if openings[following] else 1

            poses = np.column_stack([task.data.xpos[bodies], task.data.xquat[bodies]])
            seen = {
                "hand": task.hand(),
                "opening": task.opening(),
                "poses": poses,
                "held": task.held(),
            }
            seen |= task.observe() | {"states": task.state(), "actions": action}
            rows.append(seen | {"rewards": task.step(action), "dones": task.succeeded()})

        found = {name: np.array([each[name] for each in rows]) for name in rows[0]}
        success, found["dones"][-1] = found["dones"][-1], True
        joints, hand = np.empty((count, 0)), found["hand"][:, None]
        own = self.original.channels
        return DemoReplay(
            change=change,
            simulation=None,
            start_frame=max(int(((ramp > 0) | regrip).argmax()) - 1, 0),
            measured=ArmTrack(joints, hand, found["opening"][:, None]),
            executed=ArmTrack(joints, hand, openings[:, None]),
            truth=TruthTrack(found["poses"], found["held"], found["states"]),
            outcome=Outcome.SUCCESS if success else PickOutcome.SLIP,
            displacement=0.0,
            undone=not success,
            took_another=False,
            columns={k: found[k].astype(own[k].dtype) for k in own if k in found},
        )
