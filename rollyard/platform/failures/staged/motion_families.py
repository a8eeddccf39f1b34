"""Families in which an arm stops, lags or swings into something."""

import numpy as np

from rollyard.platform.core.geometry.pose import axes_of
from rollyard.platform.core.seeding import pick
from rollyard.platform.core.stage import StageKind
from rollyard.platform.failures.config import ReplayConfig
from rollyard.platform.failures.staged.family import Attempt, Errand, Family, tested
from rollyard.platform.failures.staged.source import Change, Replay, Source
from rollyard.platform.robots.arm_model import FINGER_THICKNESS
from rollyard.platform.rollout.diagnosis.reading import last_move, rises
from rollyard.platform.rollout.events import is_closing
from rollyard.platform.scenes.objects.grasp import grasp_width

_STALL = 30  # frames
_SWING, _AFTERMATH = 6, 18  # frames
_SLENDER = 1.4  # height to width, of what a push at its top tips over
_FALLEN = 0.005  # m


def _stall(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    """Every arm stops in mid-move, and stays there."""
    tcp = source.episode.executed.tcp[..., :3]
    strides = np.linalg.norm(np.diff(tcp, axis=0), axis=-1).max(axis=1)
    frames = [x for x in range(source.begin + 3, source.done - 3) if strides[x - 1] > 0.004]
    if not frames:
        return Attempt()
    frame = pick(random, frames)
    rows, arms = np.arange(frame + _STALL + 1).clip(max=frame), tuple(range(tcp.shape[1]))

    def is_still(replay: Replay) -> bool:
        return last_move(replay.measured.tcp[..., :3]) < frame + _STALL // 2

    return tested(source.run(Change(rows=rows, arms=arms)), is_still)


def _late_arm(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    """One arm waits on its way to its grasp, and the other goes on as if it had not."""
    grasps = [each for each in source.stages if each.kind == StageKind.GRASP]
    arm = pick(random, grasps[-1].arms)
    closings = rises(is_closing(source.stroke, source.episode.executed.gripper[:, arm]))
    closing = next((each for each in closings if each > source.begin), 0)
    wait, lag = max(closing - int(random.integers(4, 10)), 1), int(random.integers(10, 25))
    frames = np.arange(source.end + 1 + lag)
    rows = np.where(frames < wait, frames, (frames - lag).clip(wait, source.last))

    def came_late(replay: Replay) -> bool:
        due = source.truth.holding([arm])[:, source.target].argmax()
        return not replay.truth.holding([arm])[: due + lag // 2, source.target].any()

    return tested(source.run(Change(rows=rows, arms=(arm,))), came_late)


def _topple(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    """The hand comes down beside its object, or beside the tower that it builds, and swings in."""
    errand, arm = Errand.of(source), source.arms[0]
    radii, poses = source.catalogue.radii(source.case.scene), source.truth.object_poses
    if (victim := _tower(errand)) is not None:
        frame, clear = source.opening - 1, source.carrying[1]
        reach = radii[source.target] + radii[victim] + 0.02
        drop, swing = poses[frame, victim, 2] - poses[frame, source.target, 2], reach
    else:
        victim, frame, clear = source.target, source.closing - 1, source.clear_frame
        asset, scale = errand.shape
        reach = source.stroke / 2 + FINGER_THICKNESS + radii[victim] + 0.005
        top = poses[frame, victim, 2] + asset.top * scale
        drop, swing = top - 0.004 - source.episode.executed.tcp[frame, arm, 2], 0.055

    across = axes_of(source.episode.executed.tcp[frame, arm])[:, 1] * random.choice((-1, 1))
    frames = np.arange(frame + _SWING + _AFTERMATH + 1)
    rows = np.where(frames < frame, frames, (frames - _SWING).clip(frame, source.last))
    aside = np.interp(
        frames, (max(clear - 8, 0), clear, frame, frame + _SWING), (0, reach, reach, reach - swing)
    )
    path = np.outer(aside, across)
    path[:, 2] += np.interp(frames, (clear, frame), (0, drop))

    def fell(replay: Replay) -> bool:
        seen = replay.truth.object_poses[:, victim]
        stood = seen[frame, 2] > poses[frame, victim, 2] - _FALLEN / 2
        return bool(
            stood
            and seen[-1, 2] < seen[frame, 2] - _FALLEN
            and not replay.truth.held[frame:, victim].any()
        )

    return tested(source.run(Change(path=path, rows=rows)), fell)


def _tower(errand: Errand) -> int | None:
    """Its destination, if an earlier errand put that on something."""
    earlier = {each[-1].object for each in errand.among[: errand.number]}
    return errand.last.destination if errand.last.destination in earlier else None


def _can_topple(errand: Errand) -> bool:
    asset, scale = errand.shape
    is_slender = errand.has(
        StageKind.LIFT
    ) and asset.rest_height + asset.top > _SLENDER * grasp_width(asset)
    return _tower(errand) is not None or (is_slender and asset.radius * scale < 0.04)


def _takes_two(errand: Errand) -> bool:
    grasps = [x for x in errand.among[errand.number] if x.kind == StageKind.GRASP]
    return len({arm for each in grasps for arm in each.arms}) > 1


FAMILIES = {
    "topple": Family(1, _can_topple, _topple),
    "stall": Family(1, lambda _: True, _stall),
    "late_arm": Family(1, _takes_two, _late_arm),
}
