"""The families of failure: how each changes a source, and the physical test that it must pass."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.geometry.pose import yaw_of
from rollyard.platform.core.seeding import pick
from rollyard.platform.failures.config import ReplayConfig
from rollyard.platform.scenes.layouts import free_shift
from rollyard.platform.scenes.objects.grasp import choose_grasp
from rollyard.platform.tasks.pick.case import PickOutcome
from rollyard.platform.tasks.pick.failures.source import Change, Replay, Source

BOUNDARY_GAP = 0.005  # m between the two sides of a pair, so that a camera can tell them apart
_TARGET_SHIFT = 0.05
_SHUT = 0.004  # m: fingers this close hold nothing


@dataclass(frozen=True)
class Attempt:
    """What one source gave: a verified failure, or none, and replays to keep beside it."""

    failure: Replay | None = None
    others: tuple[Replay, ...] = ()


type _Maker = Callable[[Source, np.random.Generator, ReplayConfig], Attempt]


def _tested(replay: Replay | None, test: Callable[[Replay], bool]) -> Attempt:
    return Attempt(replay if replay and test(replay) else None)


def _is_miss(replay: Replay) -> bool:
    return replay.outcome == PickOutcome.MISS


def _direction(random: np.random.Generator) -> np.ndarray:
    """Mostly across the table, sometimes upward, and never into it."""
    heading, pitch = random.uniform(0, 2 * np.pi), max(random.uniform(-0.9, 0.9), 0)
    return np.array([np.cos(heading), np.sin(heading), np.tan(pitch)]) * np.cos(pitch)


def _shifted(source: Source, offset: np.ndarray) -> Replay | None:
    return source.run(Change(offset=tuple(offset.tolist())))


def _offset(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    replay = _shifted(source, _direction(random) * random.uniform(*config.offset))
    if replay is None or _is_miss(replay):
        return Attempt(replay)
    return Attempt(others=(replay,))


def _boundary(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    """Bisect along one direction for where success ends, and keep a replay on either side."""
    direction = _direction(random)
    near, far = 0.0, config.offset[1]
    held, failed = None, _shifted(source, direction * far)
    if not failed or not _is_miss(failed):
        return Attempt()

    while far - near >= 2 * BOUNDARY_GAP:
        middle = (near + far) / 2
        if not (replay := _shifted(source, direction * middle)):
            return Attempt()
        if replay.outcome == Outcome.SUCCESS:
            near, held = middle, replay
        else:
            far, failed = middle, replay

    if held and failed.outcome in (PickOutcome.MISS, PickOutcome.SLIP):
        return Attempt(failed, (held,))
    return Attempt()


def _moved_target(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    case = source.case
    # Moving the target could make an instruction about places, or a staged move, untrue.
    staged = any(each.kind == "object_moves" for each in case.disturbances)
    if staged or any(goal.naming == "relation" for goal in case.goals):
        return Attempt()

    radii = source.catalogue.radii(case.scene)
    shift = free_shift(random, case.scene, radii, case.target, _TARGET_SHIFT)
    return _tested(source.run(Change(target_shift=shift)) if shift else None, _is_miss)


def _no_close(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    openings = np.full(len(source.episode), source.stroke)
    replay = source.run(Change(gripper=openings))
    return _tested(replay, lambda each: _is_miss(each) and not each.truth.held.any())


def _early_close(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    openings = source.episode.executed.gripper[:, 0].copy()
    openings[max(source.clear_frame - source.closing_lag - random.integers(1, 5), 1) :] = 0

    def shut_on_nothing(replay: Replay) -> bool:
        return _is_miss(replay) and replay.measured.gripper[: source.closing].min() < _SHUT

    return _tested(source.run(Change(gripper=openings)), shut_on_nothing)


def _slip(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    """In the lift, the grip eases until friction no longer carries the object."""
    heights = source.truth.object_poses[:, source.target, 2]
    rise = random.uniform(config.threshold + 0.01, source.lift_height + 0.03)
    frame = int(np.argmax(heights - heights[0] > rise))
    if frame <= source.closing:
        return Attempt()

    openings = source.episode.executed.gripper[:, 0].copy()
    openings[frame:] = source.episode.measured.gripper[frame, 0] + random.uniform(0.002, 0.008)

    def fell(replay: Replay) -> bool:
        held = replay.truth.held[:, source.target]
        return replay.outcome == PickOutcome.SLIP and held[frame - 1] and not held[-1]

    return _tested(source.run(Change(gripper=openings)), fell)


def _wrong_yaw(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    """The right place and the wrong angle, which only fails on an object that is long enough."""
    scene = source.case.scene
    if source.catalogue.radii(scene)[source.target] < scene.rig.gripper.stroke / 2:
        return Attempt()

    toward_zero = -np.sign(yaw_of(source.episode.executed.tcp[source.closing, 0]))
    replay = source.run(Change(turn=float(toward_zero * random.uniform(1.4, 1.75))))
    return _tested(replay, _is_miss)


def _wrong_object(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    case, scene = source.case, source.case.scene
    others = [each for each in source.catalogue.graspable(scene) if each != case.target]
    if not others:
        return Attempt()
    other = pick(random, others)
    asset, scale = source.catalogue.assets(scene)[other], scene.objects[other].scale

    tcp = source.episode.executed.tcp[source.closing, 0]
    pose, yaw = source.truth.object_poses[source.closing - 1, other], float(yaw_of(tcp))
    grasp = choose_grasp(asset, scale, pose, scene.rig.gripper, yaw)
    replay = source.run(Change(tuple((grasp.position - tcp[:3]).tolist()), grasp.yaw - yaw))

    def took_another(replay: Replay) -> bool:
        return replay.outcome == PickOutcome.WRONG_OBJECT and replay.displacement < config.threshold

    return _tested(replay, took_another)


MAKERS: dict[str, _Maker] = {
    "offset": _offset,
    "boundary": _boundary,
    "moved_target": _moved_target,
    "no_close": _no_close,
    "early_close": _early_close,
    "slip": _slip,
    "wrong_yaw": _wrong_yaw,
    "wrong_object": _wrong_object,
}


MIX = {
    "offset": 6.0,
    "boundary": 2.0,
    "moved_target": 2.0,
    "no_close": 1.0,
    "early_close": 1.0,
    "slip": 2.0,
    "wrong_yaw": 1.0,
    "wrong_object": 1.0,
}
