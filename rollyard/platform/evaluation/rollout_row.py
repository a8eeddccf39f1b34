"""One rollout, reduced to what is scored and listed."""

from dataclasses import dataclass

import numpy as np

from rollyard.platform.core.case import Case
from rollyard.platform.core.episode import Conduct, Episode, Outcome
from rollyard.platform.core.policy import Status
from rollyard.platform.scenes.rigs import RIGS
from rollyard.platform.storage.episodes import EpisodeStore
from rollyard.platform.storage.location import Location

_MOVE = 0.005  # m across the table: less is no move at all
_HEADING = np.cos(np.radians(30))
# What a judge's verdict says about the object that was lifted.
_JUDGED = dict.fromkeys((Outcome.SUCCESS, Outcome.SLIP, Outcome.KEEP_OUT), True) | {
    Outcome.WRONG_OBJECT: False
}


@dataclass(frozen=True)
class RolloutRow:
    index: int  # in the run's store
    policy: str
    case: Case
    outcome: Outcome
    closings: int
    right_object: bool | None  # whether the first object held was the target
    collisions: int | None
    rejections: list[str]
    observations: int
    duration: float
    first_action: bool  # whether the first plan heads for the target
    probing_moves: int  # rounds before the first closing that wait, or move away from the target
    conduct: Conduct

    @property
    def success(self) -> bool:
        return self.outcome is Outcome.SUCCESS

    @property
    def instruction(self) -> str:
        return " Then: ".join(goal.instruction for goal in self.case.goals)

    @property
    def family(self) -> str:
        target = self.case.target_object
        return target.asset if target else ""

    @property
    def seen_rig(self) -> bool:
        return self.case.scene.rig.name in RIGS["train"]


def read_rows(run: Location) -> list[RolloutRow]:
    store = EpisodeStore(run)
    return [row_of(index, store.load(index, images=False)) for index in range(len(store))]


def row_of(index: int, episode: Episode) -> RolloutRow:
    info, has_target = episode.info, bool(episode.info.case.scene.objects)
    return RolloutRow(
        index=index,
        policy=info.policy,
        case=info.case,
        outcome=info.outcome,
        closings=len(info.frames_of("close")),
        right_object=_right_object(episode),
        collisions=info.collisions,
        rejections=[each.rejection.value for each in info.rounds if each.rejection],
        observations=len(episode.conduct.latencies),
        duration=float(episode.times[-1]),
        first_action=has_target and _first_action(episode),
        probing_moves=_probing_moves(episode) if has_target else 0,
        conduct=episode.conduct,
    )


def _right_object(episode: Episode) -> bool | None:
    if episode.info.origin == "real":
        return _JUDGED.get(episode.info.outcome)
    grasps = episode.info.frames_of("grasp")
    if not (grasps and episode.truth):
        return None
    goal = episode.info.case.goal_at(episode.times[grasps[0]])
    return bool(episode.truth.held[grasps[0], goal.target])


def _to_target(episode: Episode, frame: int, at: int) -> np.ndarray:
    """Across the table, from the TCP of frame `at` to where the target is in `frame`."""
    case = episode.info.case
    target = case.goal_at(episode.times[frame]).target
    place = np.array(case.scene.objects[target].position)
    if episode.truth:
        place = episode.truth.object_poses[frame, target, :2]
    return place - episode.measured.tcp[at, 0, :2]


def _first_action(episode: Episode) -> bool:
    first = next((each for each in episode.info.rounds if each.waypoints), None)
    if not (first and episode.requested):
        return False
    wanted = _to_target(episode, first.frame, first.frame)
    move = episode.requested.tcp[first.waypoints - 1, 0] - episode.measured.tcp[first.frame, 0]
    arrives = np.linalg.norm(move[:2] - wanted) < 4 * _MOVE
    heads = move[:2] @ wanted > _HEADING * np.linalg.norm(move[:2]) * np.linalg.norm(wanted)
    return bool(arrives or (heads and np.linalg.norm(move[:2]) > _MOVE))


def _probing_moves(episode: Episode) -> int:
    info = episode.info
    closing = next(iter(info.frames_of("close")), len(episode))
    count = 0
    for this, following in zip(info.rounds, info.rounds[1:], strict=False):
        ends = (this.frame, following.frame)
        before, after = (np.linalg.norm(_to_target(episode, this.frame, at)) for at in ends)
        away = after > before + _MOVE and not this.disturbed
        count += bool(following.frame < closing and (away or this.status == Status.OBSERVE))
    return count
