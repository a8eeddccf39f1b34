"""What a learned judge is taught of `pick`, and how its readings of a video become an outcome."""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np

from rollyard.platform.core.episode import Episode, Outcome
from rollyard.platform.core.observation import Observation
from rollyard.platform.core.task import Marks
from rollyard.platform.rollout.events import is_closing
from rollyard.platform.tasks.pick.case import PickCase, PickOutcome
from rollyard.platform.tasks.pick.success import lifted, stayed_up

_ANOTHER = "another object"  # a verdict does not say which


def marks_of(episode: Episode) -> Marks:
    """Which objects are up: from their poses, or else from what a person's verdict implies."""
    case = PickCase.of(episode.info.case)
    if episode.truth:
        names = tuple(each.description for each in case.scene.objects)
        return Marks(names, [tuple(compress(names, x)) for x in lifted(case, episode.truth)])

    found: list[tuple[str, ...] | None] = [None] * len(episode)
    for span, up in _by_verdict(episode):
        found[span] = [up] * len(found[span])
    known = np.array([each is not None for each in found])
    return Marks((case.subject_words,), [each or () for each in found], known)


def _by_verdict(episode: Episode) -> list[tuple[slice, tuple[str, ...]]]:
    """When the lift or a slip came is not known, but nothing is up before the first closing."""
    info = episode.info
    before = slice(next(iter(info.frames_of("close")), len(episode)))
    hold = slice(-info.case.hold_steps - 1, None)
    implied: dict[str, tuple[slice, tuple[str, ...]]] = {
        Outcome.SUCCESS: (hold, (info.case.subject_words,)),
        PickOutcome.WRONG_OBJECT: (slice(-1, None), (_ANOTHER,)),
        PickOutcome.NOT_LIFTED: (hold, ()),
    }
    return [(before, ()), *([implied[info.outcome]] if info.outcome in implied else [])]


def judged(
    case: PickCase, seen: Sequence[Observation], named: np.ndarray, other: np.ndarray
) -> str:
    if other[-1] > max(named[-1], 0):
        return PickOutcome.WRONG_OBJECT
    if not stayed_up(case, named > 0):
        return PickOutcome.NOT_LIFTED
    return PickOutcome.WRONG_OBJECT if _took_its_twin(case, seen) else Outcome.SUCCESS


def _took_its_twin(case: PickCase, seen: Sequence[Observation]) -> bool:
    """Objects of one description differ by place: the one taken is nearest the last closing."""
    objects = case.scene.objects
    target, gripper = objects[case.target], case.scene.rig.gripper
    still_open = (x for x in reversed(seen) if not is_closing(gripper.stroke, x.commanded.gripper))
    closing = next(still_open, seen[0])
    alike = [each for each in objects if each.description == target.description]
    return min(alike, key=lambda each: math.dist(each.position, closing.state.tcp[:2])) != target
