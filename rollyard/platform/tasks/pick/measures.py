"""What a run says of each rollout of `pick`, beyond its outcome."""

import numpy as np

from rollyard.platform.core.episode import Episode, Outcome
from rollyard.platform.core.policy import Status
from rollyard.platform.scenes.rigs import RIGS
from rollyard.platform.tasks.pick.case import PickCase, PickOutcome

LABELS = {
    "first_try": ("Success at the first try", ".0%"),
    "within_one_retry": ("Success within one retry", ".0%"),
    "right_object": ("First object held was right", ".0%"),
    "first_action": ("First action heads for the target", ".0%"),
    "after_interaction": ("Success with a training rig", ".0%"),
    "unseen_rig": ("Success on an unseen rig", ".0%"),
    "probing_moves": ("Probing moves a rollout", ".2f"),
}
_MOVE = 0.005  # m across the table: less is no move at all
_HEADING = np.cos(np.radians(30))
# What a judge's verdict says about the object that was lifted.
_JUDGED: dict[str, bool] = {
    Outcome.SUCCESS: True,
    PickOutcome.SLIP: True,
    PickOutcome.KEEP_OUT: True,
    PickOutcome.WRONG_OBJECT: False,
}


def measures_of(episode: Episode) -> dict[str, float | None]:
    info = episode.info
    closings, seen_rig = len(info.frames_of("close")), info.case.rig_name in RIGS["train"]
    return {
        "first_try": info.success and closings <= 1,
        "within_one_retry": info.success and closings <= 2,
        "right_object": _right_object(episode),
        "first_action": _first_action(episode),
        "after_interaction": info.success if seen_rig else None,
        "unseen_rig": None if seen_rig else info.success,
        "probing_moves": _probing_moves(episode),
    }


def _right_object(episode: Episode) -> bool | None:
    """Whether the first object held was the target."""
    if episode.info.origin == "real":
        return _JUDGED.get(episode.info.outcome)
    grasps = episode.info.frames_of("grasp")
    if not (grasps and episode.truth):
        return None
    goal = PickCase.of(episode.info.case).goal_at(episode.times[grasps[0]])
    return bool(episode.truth.held[grasps[0], goal.target])


def _to_target(episode: Episode, frame: int, at: int) -> np.ndarray:
    """Across the table, from the TCP of frame `at` to where the target is in `frame`."""
    case = PickCase.of(episode.info.case)
    target = case.goal_at(episode.times[frame]).target
    place = np.array(case.scene.objects[target].position)
    if episode.truth:
        place = episode.truth.object_poses[frame, target, :2]
    return place - episode.measured.tcp[at, 0, :2]


def _first_action(episode: Episode) -> bool:
    """Whether the first plan heads for the target, before any feedback."""
    first = next((each for each in episode.info.rounds if each.waypoints), None)
    if not (first and episode.requested):
        return False
    wanted = _to_target(episode, first.frame, first.frame)
    move = episode.requested.tcp[first.waypoints - 1, 0] - episode.measured.tcp[first.frame, 0]
    arrives = np.linalg.norm(move[:2] - wanted) < 4 * _MOVE
    heads = move[:2] @ wanted > _HEADING * np.linalg.norm(move[:2]) * np.linalg.norm(wanted)
    return bool(arrives or (heads and np.linalg.norm(move[:2]) > _MOVE))


def _probing_moves(episode: Episode) -> int:
    """Rounds before the first closing that wait, or move away from the target."""
    info = episode.info
    closing = next(iter(info.frames_of("close")), len(episode))
    count = 0
    for this, following in zip(info.rounds, info.rounds[1:], strict=False):
        ends = (this.frame, following.frame)
        before, after = (np.linalg.norm(_to_target(episode, this.frame, at)) for at in ends)
        away = after > before + _MOVE and not this.disturbed
        count += bool(following.frame < closing and (away or this.status == Status.OBSERVE))
    return count
