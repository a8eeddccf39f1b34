"""Families in which the hand fails to take its object."""

import numpy as np

from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.geometry.pose import yaw_of
from rollyard.platform.core.stage import StageKind
from rollyard.platform.failures.config import ReplayConfig
from rollyard.platform.failures.staged.family import Attempt, Errand, Family, tested
from rollyard.platform.failures.staged.source import Change, Replay, Source
from rollyard.platform.scenes.layouts import free_shift

BOUNDARY_GAP = 0.005  # m between the two sides of a pair, so that a camera can tell them apart
_TARGET_SHIFT = 0.05
_SHUT = 0.004  # m: fingers this close hold nothing


def _is_miss(source: Source, replay: Replay) -> bool:
    return replay.undone and replay.displacement < source.threshold and not replay.took_another


def _direction(random: np.random.Generator) -> np.ndarray:
    """Mostly across the table, sometimes upward, and never into it."""
    heading, pitch = random.uniform(0, 2 * np.pi), max(random.uniform(-0.9, 0.9), 0)
    return np.array([np.cos(heading), np.sin(heading), np.tan(pitch)]) * np.cos(pitch)


def _shifted(source: Source, offset: np.ndarray) -> Replay | None:
    return source.run(Change(offset=tuple(offset.tolist())))


def _offset(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    replay = _shifted(source, _direction(random) * random.uniform(*config.offset))
    if replay is None or _is_miss(source, replay):
        return Attempt(replay)
    return Attempt(others=(replay,))


def _boundary(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    """Bisect along one direction for where success ends, and keep a replay on either side."""
    direction = _direction(random)
    near, far = 0.0, config.offset[1]
    held, failed = None, _shifted(source, direction * far)
    if not failed or not _is_miss(source, failed):
        return Attempt()

    while far - near >= 2 * BOUNDARY_GAP:
        middle = (near + far) / 2
        if not (replay := _shifted(source, direction * middle)):
            return Attempt()
        if replay.outcome == Outcome.SUCCESS:
            near, held = middle, replay
        else:
            far, failed = middle, replay

    if held and failed.undone and not failed.took_another:
        return Attempt(failed, (held,))
    return Attempt()


def _moved_target(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    case = source.case
    # Moving the target could make an instruction about places, or a staged move, untrue.
    if any(x.kind == "object_moves" for x in case.disturbances) or source.task.names_places(case):
        return Attempt()

    radii = source.catalogue.radii(case.scene)
    shift = free_shift(random, case.scene, radii, source.target, _TARGET_SHIFT)
    replay = source.run(Change(target_shift=shift)) if shift else None
    return tested(replay, lambda each: _is_miss(source, each))


def _no_close(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    openings, since = source.openings, slice(source.clear_frame, None)
    openings[since] = source.stroke
    replay = source.run(Change(gripper=openings))
    return tested(replay, lambda x: _is_miss(source, x) and not x.truth.held[since].any())


def _early_close(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    openings = source.openings
    early = max(source.clear_frame - source.closing_lag - int(random.integers(1, 5)), 1)
    openings[early : source.closing] = 0

    def shut_on_nothing(replay: Replay) -> bool:
        widths = replay.measured.gripper[early : source.closing, source.arms[0]]
        return _is_miss(source, replay) and widths.min(initial=1) < _SHUT

    return tested(source.run(Change(gripper=openings)), shut_on_nothing)


def _wrong_yaw(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    """The right place and the wrong angle, which only fails on an object that is long enough."""
    toward_zero = -np.sign(yaw_of(source.episode.executed.tcp[source.closing, source.arms[0]]))
    replay = source.run(Change(turn=float(toward_zero * random.uniform(1.4, 1.75))))
    return tested(replay, lambda each: _is_miss(source, each))


def _is_long(errand: Errand) -> bool:
    asset, scale = errand.shape
    return _is_lifted(errand) and asset.radius * scale >= errand.case.embodiment.stroke / 2


def _is_lifted(errand: Errand) -> bool:
    """By its middle."""
    assembly = errand.case.scene.objects[errand.last.object].assembly
    return errand.has(StageKind.LIFT) and not (assembly and assembly.grips)


def _is_grasped(errand: Errand) -> bool:
    return errand.has(StageKind.GRASP)


FAMILIES = {
    "offset": Family(6, lambda x: x.has(StageKind.GRASP, StageKind.PUSH), _offset),
    "boundary": Family(2, _is_grasped, _boundary),
    "moved_target": Family(2, lambda x: _is_lifted(x) or x.has(StageKind.PUSH), _moved_target),
    "no_close": Family(1, _is_grasped, _no_close),
    "early_close": Family(1, _is_grasped, _early_close),
    "wrong_yaw": Family(1, _is_long, _wrong_yaw),
}
