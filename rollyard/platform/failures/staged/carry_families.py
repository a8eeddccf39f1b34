"""Families in which the hand loses its object, or takes it to the wrong spot."""

import numpy as np

from rollyard.platform.core.stage import StageKind
from rollyard.platform.failures.config import ReplayConfig
from rollyard.platform.failures.staged.family import Attempt, Errand, Family, tested
from rollyard.platform.failures.staged.source import Change, Replay, Source

_SETTING_OFF = 4  # frames in which a grip settles, and another arm lets go
_VEERING = 10  # frames
_SHORTFALL = 0.01, 0.05  # m


def _lost_at(source: Source, frame: int, opening: float, arms: tuple[int, ...]) -> Attempt:
    """It must have been in the hand until then, and be out of it in the end."""
    openings = source.episode.executed.gripper[:, arms].min(axis=1)
    openings[frame : source.end + 1] = np.maximum(openings[frame : source.end + 1], opening)

    def fell(replay: Replay) -> bool:
        held = replay.truth.holding(arms)[:, source.target]
        return bool(held[frame - 1]) and not held[-1] and not replay.took_another

    return tested(source.run(Change(gripper=openings, arms=arms)), fell)


def _eased(
    source: Source, random: np.random.Generator, frame: int, arms: tuple[int, ...]
) -> Attempt:
    """The grip eases until friction no longer carries the object."""
    width = source.episode.measured.gripper[frame, arms].max()
    return _lost_at(source, frame, width + random.uniform(0.002, 0.008), arms)


def _slip(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    rises = source.truth.object_poses[: source.end + 1, source.target, 2]
    rises, least = rises - rises[0], config.threshold + 0.01
    frame = int(np.argmax(rises > random.uniform(least, max(rises.max() - 0.02, least))))
    return _eased(source, random, frame, source.arms) if frame > source.closing else Attempt()


def _drop(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    start, arrival = source.carrying
    if arrival - 3 <= start + _SETTING_OFF:
        return Attempt()
    frame = int(random.integers(start + _SETTING_OFF, arrival - 3))
    return _eased(source, random, frame, source.stages[-1].arms)


def _early_release(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    """The hand opens wide, shortly before the object is there."""
    start, arrival = source.carrying
    first, last = max(start + _SETTING_OFF, arrival - 8), min(source.opening, source.done) - 2
    if last <= first:
        return Attempt()
    return _lost_at(
        source, int(random.integers(first, last)), source.stroke, source.stages[-1].arms
    )


def _off_mark(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    """On its way, the path moves aside, by about the destination's size."""
    last, (start, arrival) = source.stages[-1], source.carrying
    assert last.destination is not None
    size = source.catalogue.radii(source.case.scene)[last.destination]
    heading, length = (
        random.uniform(0, 2 * np.pi),
        random.uniform(0.5 * size, size + config.offset[0]),
    )
    begin = max(start + _SETTING_OFF, arrival - _VEERING - 4)
    offset = length * np.cos(heading), length * np.sin(heading), 0.0
    change = Change(offset, ramp=(begin, begin + _VEERING), arms=last.arms)

    def came_and_missed(replay: Replay) -> bool:
        poses = replay.truth.object_poses
        way = last.off_destination(source.case, poses)
        assert way is not None
        first, nearest = np.linalg.norm(way[0]), np.linalg.norm(way, axis=1).min()
        nudge = np.abs(poses[-1, last.destination, :3] - poses[begin, last.destination, :3])
        return bool(nearest < first - 0.02 and nudge.max() < 0.02)

    return tested(source.run(change), came_and_missed)


def _falls_short(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    """The hand slides its object a little less far, and lets go as if that were all the way."""
    (start, arrival), arms = source.carrying, source.stages[-1].arms
    way = np.subtract(*source.truth.object_poses[[arrival, start], source.target, :3])
    offset = -random.uniform(*_SHORTFALL) * way / np.linalg.norm(way)

    def held_on(replay: Replay) -> bool:
        return bool(replay.truth.holding(arms)[arrival, source.target])

    change = Change(tuple(offset.tolist()), ramp=(start + _SETTING_OFF, arrival), arms=arms)
    return tested(source.run(change), held_on)


def _is_carried(errand: Errand) -> bool:
    return errand.has(StageKind.MOVE, StageKind.ALIGN, StageKind.SLIDE)


def _has_destination(errand: Errand) -> bool:
    goes = errand.has(StageKind.MOVE, StageKind.ALIGN, StageKind.PUSH)
    return goes and errand.last.destination is not None


FAMILIES = {
    "slip": Family(2, lambda x: x.has(StageKind.GRASP) and x.has(StageKind.LIFT), _slip),
    "drop": Family(2, _is_carried, _drop),
    "early_release": Family(2, _is_carried, _early_release),
    "off_mark": Family(2, _has_destination, _off_mark),
    "falls_short": Family(2, lambda x: x.has(StageKind.SLIDE), _falls_short),
}
