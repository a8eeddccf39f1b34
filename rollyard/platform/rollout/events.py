"""The events of an episode, read off its tracks."""

from typing import Any

import numpy as np

from rollyard.platform.core.case import Case, Gripper
from rollyard.platform.core.episode import Event, TruthTrack
from rollyard.platform.tasks.pick.success import lifted


def is_closing(gripper: Gripper, command: float | np.ndarray) -> Any:
    """Whether a commanded opening counts as "close"."""
    return command < gripper.stroke / 2


def find_events(
    case: Case, times: np.ndarray, commands: np.ndarray, truth: TruthTrack | None
) -> tuple[Event, ...]:
    """Events in frame order, from the commanded gripper openings `[T]` and any truth."""
    closing = is_closing(case.scene.rig.gripper, commands)
    frames: dict[Any, list[int]] = {"close": _rises(closing), "open": _rises(~closing)}
    frames["goal"] = _frames_at(times, [goal.time for goal in case.goals[1:]])

    timed = [trouble.time for trouble in case.troubles if trouble.kind != "empty_grasp"]
    frames["trouble"] = _frames_at(times, timed)
    if len(timed) < len(case.troubles):
        frames["trouble"] += frames["close"][:1]

    if truth:
        held = truth.held.any(axis=1)
        frames |= {"grasp": _rises(held), "release": _rises(~held)}
        frames["lifted"] = _rises(lifted(case, truth)[:, case.target])

    events = [Event(frame=frame, kind=kind) for kind, found in frames.items() for frame in found]
    return tuple(sorted(events, key=lambda event: event.frame))


def _rises(flags: np.ndarray) -> list[int]:
    return (np.flatnonzero(flags[1:] & ~flags[:-1]) + 1).tolist()


def _frames_at(times: np.ndarray, moments: list[float]) -> list[int]:
    return [int(times.searchsorted(at - 1e-6)) for at in moments if times[0] < at <= times[-1]]
