"""The events of an episode, read off its tracks."""

from typing import Any

import numpy as np

from rollyard.platform.core.case import Case
from rollyard.platform.core.episode import ArmTrack, Event, TruthTrack
from rollyard.platform.core.task import task_of


def is_closing(stroke: float, command: float | np.ndarray) -> Any:
    """Whether a commanded opening counts as "close"."""
    return command < stroke / 2


def find_events(
    case: Case, times: np.ndarray, executed: ArmTrack, truth: TruthTrack | None
) -> tuple[Event, ...]:
    """In frame order."""
    closing = is_closing(case.embodiment.stroke, executed.gripper)
    frames = {"close": _rises(closing), "open": _rises(~closing)}
    frames["goal"] = _frames_at(times, [goal.time for goal in case.goals[1:]])

    timed = [each.time for each in case.disturbances if each.kind != "empty_grasp"]
    frames["trouble"] = _frames_at(times, timed)
    if len(timed) < len(case.disturbances):
        frames["trouble"] += frames["close"][:1]

    if truth:
        held = truth.held.any(axis=1)
        flags = {"grasp": held, "release": ~held, **task_of(case).events(case, truth)}
        frames |= {kind: _rises(each) for kind, each in flags.items()}

    events = [Event(frame=frame, kind=kind) for kind, found in frames.items() for frame in found]
    return tuple(sorted(events, key=lambda event: event.frame))


def _rises(flags: np.ndarray) -> list[int]:
    """Of flags `[T]`, or of any of flags `[T, E]`."""
    return np.unique(np.nonzero(flags[1:] & ~flags[:-1])[0] + 1).tolist()


def _frames_at(times: np.ndarray, moments: list[float]) -> list[int]:
    return [int(times.searchsorted(at - 1e-6)) for at in moments if times[0] < at <= times[-1]]
