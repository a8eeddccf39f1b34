"""Families in which the teacher does well what was not asked for."""

from dataclasses import replace

import numpy as np

from rollyard.platform.core.seeding import pick
from rollyard.platform.core.stage import StageKind
from rollyard.platform.failures.config import ReplayConfig
from rollyard.platform.failures.staged.family import Attempt, Errand, Family, tested
from rollyard.platform.failures.staged.source import Replay, Source

_MOVED = 0.04  # m


def _other_objects(errand: Errand) -> list[int]:
    """Of its object's own sort, and with no part in the task."""
    scene, named = errand.case.scene, errand.case.goals[-1].referents
    if not errand.has(StageKind.GRASP, StageKind.PUSH):
        return []
    if own := scene.objects[errand.last.object].assembly:
        alike = [i for i, x in enumerate(scene.objects) if x.assembly and x.noun == own.noun]
    else:
        alike = [i for i in errand.catalogue.graspable(scene) if not scene.objects[i].assembly]
    return [each for each in alike if each not in named]


def _wrong_object(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    other = pick(random, _other_objects(Errand.of(source)))

    def took_it(replay: Replay) -> bool:
        places = replay.truth.object_poses[:, other, :3]
        moved = np.linalg.norm(places[-1] - places[0])
        return bool(moved > _MOVED and replay.displacement < config.threshold)

    return tested(source.mistake(source.target, other), took_it)


def _other_destinations(errand: Errand) -> list[int]:
    """None that an earlier errand has used, since the teacher would undo that one."""
    objects, destination = errand.case.scene.objects, errand.last.destination
    used = {
        x for own in errand.among[: errand.number] for x in (own[-1].object, own[-1].destination)
    }
    if destination is None or destination in used or not (own := objects[destination].assembly):
        return []
    busy = used | {destination, *(each[-1].object for each in errand.among)}
    alike = (i for i, x in enumerate(objects) if x.assembly and x.assembly.mount == own.mount)
    return [each for each in alike if each not in busy]


def _wrong_destination(
    source: Source, random: np.random.Generator, config: ReplayConfig
) -> Attempt:
    last, other = source.stages[-1], pick(random, _other_destinations(Errand.of(source)))
    assert last.destination is not None

    def arrived(replay: Replay) -> bool:
        return replace(last, destination=other).holds(source.case, replay.measured, replay.truth)[
            -1
        ]

    return tested(source.mistake(last.destination, other), arrived)


def _followers(errand: Errand) -> list[int]:
    """The objects that go on this errand's own, and so must wait for it."""
    return [each[-1].object for each in errand.among if each[-1].destination == errand.last.object]


def _wrong_order(source: Source, random: np.random.Generator, config: ReplayConfig) -> Attempt:
    last, other = source.stages[-1], pick(random, _followers(Errand.of(source)))

    def came_first(replay: Replay) -> bool:
        return replace(last, object=other).holds(source.case, replay.measured, replay.truth)[-1]

    return tested(source.mistake(source.target, other), came_first)


FAMILIES = {
    "wrong_object": Family(1, _other_objects, _wrong_object),
    "wrong_destination": Family(2, _other_destinations, _wrong_destination),
    "wrong_order": Family(1, _followers, _wrong_order),
}
