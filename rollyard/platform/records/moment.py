"""A decision moment of an episode, as a student would have met it."""

import numpy as np

from rollyard.platform.core.episode import ArmTrack, Episode
from rollyard.platform.core.geometry.pose import hand_yaw
from rollyard.platform.core.policy import HISTORY
from rollyard.platform.records.record import Group, Inputs, Provenance, Step

REPLAY_ROUND = 4  # frames; a replay has no decisions of its own


def decision_frames(episode: Episode) -> list[int]:
    if episode.info.rounds:
        return [each.frame for each in episode.info.rounds]
    return list(range(0, len(episode), REPLAY_ROUND))


def group_of(episode: Episode) -> Group:
    case = episode.info.case
    family = case.subject.asset if case.subject else ""
    return Group(episode=episode.info.source, family=family, rig=case.rig_name)


def provenance_of(episode: Episode, teacher: str, verifier: str) -> Provenance:
    info = episode.info
    source = info.credit or f"{info.origin} in {info.case.source}"
    return Provenance(
        teacher=teacher,
        verifier=verifier,
        split=info.case.split,
        source=source,
        licence=info.licence,
    )


def is_blank(episode: Episode, frame: int, *views: str) -> bool:
    """Whether these views, or all of them, show nothing."""
    return not any(episode.views[name].frames[frame].any() for name in views or episode.views)


def inputs_at(episode: Episode, frame: int) -> Inputs:
    """With the episode's own frame number, and 0 for its reference picture."""
    case, time = episode.info.case, float(episode.times[frame])
    has_reference = episode.reference is not None and case.version_at(time) == 0
    return Inputs(
        observed_until=time,
        plan_start=time + case.delay,
        frame=frame,
        reference=0 if has_reference else None,
        embodiment=case.embodiment.key,
        instruction=case.goal_at(time).instruction,
        notes=case.notes_at(time),
        history=_history(episode, frame) if case.embodiment.hands == 1 else (),
        output_schema="trajectory",
    )


def _history(episode: Episode, frame: int) -> tuple[Step, ...]:
    frames = [each for each in decision_frames(episode) if each <= frame]
    rounds, plans = episode.info.rounds, episode.requested
    ends = np.cumsum([each.waypoints for each in rounds]) - 1

    steps = []
    for index in range(max(len(frames) - 1 - HISTORY, 0), len(frames) - 1):
        begin, end = frames[index : index + 2]
        requested = None
        if plans and rounds[index].waypoints:
            requested = _compact(plans.tcp[ends[index], 0], plans.gripper[ends[index], 0])
        steps.append(
            Step(
                time=episode.times[begin],
                state=_state(episode.measured, begin),
                requested=requested,
                executed=_state(episode.executed, end),
                result=_state(episode.measured, end),
            )
        )
    return tuple(steps)


def _state(track: ArmTrack, frame: int) -> tuple[float, ...]:
    return _compact(track.tcp[frame, 0], track.gripper[frame, 0])


def _compact(tcp: np.ndarray, opening: float) -> tuple[float, ...]:
    return (*tcp[:3].tolist(), float(hand_yaw(tcp)), float(opening))
