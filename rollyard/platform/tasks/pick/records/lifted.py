"""What a judge should say of each frame: from object poses, or else from the episode's verdict."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from rollyard.platform.core.episode import Episode, Outcome
from rollyard.platform.tasks.pick.success import hold_steps, lifted

_ANOTHER = "another object"  # a verdict does not say which


@dataclass(frozen=True)
class Raised:
    objects: tuple[str, ...]  # those that it may be asked about
    target: str
    names: list[tuple[str, ...]]  # for each frame, of what is up
    known: np.ndarray | None = None  # bool [T]; None if all are


def raised_in(episode: Episode) -> Raised:
    """For an imported robot, the target is the task itself, and "up" means that it is done."""
    case, target = episode.info.case, episode.info.case.target_words
    if episode.truth:
        names = tuple(each.description for each in case.scene.objects)
        return Raised(
            names, target, [tuple(compress(names, x)) for x in lifted(case, episode.truth)]
        )

    found, frames = list[tuple[str, ...] | None]([None] * len(episode)), len(episode)
    for span, names in _by_verdict(episode, target):
        found[span] = [names] * len(range(frames)[span])
    known = np.array([each is not None for each in found])
    return Raised((target,), target, [each or () for each in found], known)


def _by_verdict(episode: Episode, target: str) -> list[tuple[slice, tuple[str, ...]]]:
    """Only what the verdict implies. When the lift or a slip came is not known."""
    info, last = episode.info, slice(-1, None)
    if info.case.scene.robot:
        return [(last, (target,))] * info.success + [(slice(None), ())] * info.failed

    # Nothing is up before the gripper first closes.
    before = slice(next(iter(info.frames_of("close")), len(episode)))
    hold = slice(-hold_steps(info.case) - 1, None)
    implied: dict[Outcome, tuple[slice, tuple[str, ...]]] = {
        Outcome.SUCCESS: (hold, (target,)),
        Outcome.WRONG_OBJECT: (last, (_ANOTHER,)),
        Outcome.NOT_LIFTED: (hold, ()),
    }
    return [(before, ()), *([implied[info.outcome]] if info.outcome in implied else [])]
