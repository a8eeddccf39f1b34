"""What can go wrong with one object. Each finder gives every time that it did."""

from collections.abc import Callable, Iterator

import numpy as np

from rollyard.platform.core.geometry.pose import axes_of
from rollyard.platform.core.stage import Mishap, Stage, StageKind
from rollyard.platform.rollout.diagnosis.reading import (
    Errand,
    Reading,
    last_move,
    lasting,
    relation,
    rises,
)

_CLOSING = 2, 10  # frames from the command until the fingers are half shut, and have surely met
_EASED = 0.012  # m: a grip that is told to widen by less has slipped, and was not let go
_MOVED = 0.02  # m
_RAISED, _AHEAD = 0.004, 0.03  # m that a hand has risen alone, and more than the other
_AT_REST = 0.003  # m from where it ends
_COASTING = 2  # frames for which an arm trails its commands
_NEAR = 0.13  # m, within which a hand was heading for an object
_LEANS, _LIES = np.cos(np.radians((15, 45)))
_FALLEN = 0.003  # m by which a toppled object's centre is lower; one that rolls keeps its height

type _Found = Iterator[tuple[int, str]]


def _grasps(errand: Errand) -> dict[int, Stage]:
    """By arm."""
    return {arm: x for x in errand if x.kind == StageKind.GRASP for arm in x.arms}


def _empty_closings(read: Reading, errand: Errand) -> _Found:
    grasps, movable = _grasps(errand), read.gripped[..., read.movable]
    for command, arm in read.closings:
        frame = command + _CLOSING[0]
        if arm in grasps and frame + _CLOSING[0] < read.last:
            way = read.off_grip(grasps[arm], arm)[frame]
            if not movable[command : command + _CLOSING[1], arm].any():
                place = relation(way, read.grip_name(errand[0].object))
                lost = " without gripping it" * bool(np.linalg.norm(way) < _MOVED)
                yield frame, f"{read.gripper(arm)} closed {place}{lost}"


def _passings(read: Reading, errand: Errand) -> _Found:
    """The hand came and went, and neither closed nor moved the object."""
    index, grasps = errand[0].object, _grasps(errand)
    if read.held[:, index].any() or (not grasps and read.shift(index).max() > _MOVED):
        return
    for arm in errand[0].arms:
        ways = read.off_grip(errand[0], arm)
        gaps = np.linalg.norm(ways, axis=1)
        nearest = int(gaps.argmin())
        if gaps[nearest] > _NEAR or not (gone := gaps[nearest:] > gaps[nearest] + 0.01).any():
            continue
        frame = nearest + int(gone.argmax())
        if not grasps:
            yield nearest, f"{read.gripper(arm)} passed {relation(ways[nearest], read.name(index))}"
        elif not any(own == arm and at > nearest - _CLOSING[1] for at, own in read.closings):
            place = relation(ways[frame], read.grip_name(index))
            yield frame, f"{read.gripper(arm)} began to leave without closing, {place}"


def _losses(read: Reading, errand: Errand) -> _Found:
    index, last = errand[0].object, errand[-1]
    held, done = read.held[:, index], lasting(read.flags(errand)[:, -1], 6)
    for frame in (each - 1 for each in rises(~held)):  # the last in which it is held
        until = next((each for each in rises(held) if each > frame), len(held))
        if done[frame + 2 : until].any():
            continue
        arm = int(read.gripped[frame, :, index].argmax())
        together = read.gripped[max(frame - 2, 0), last.arms, index].sum() > 1
        gripper, name = "the grippers" if together else read.gripper(arm), read.name(index)
        told = read.executed.gripper[min(frame + 2, read.last), arm]
        is_eased = told < read.measured.gripper[max(frame - 2, 0), arm] + _EASED
        lost = f"{name} slipped out of {gripper}" if is_eased else f"{gripper} let go of {name}"

        stage = read.open_stage(errand, frame + 1)
        if until == len(held) and (other := read.elsewhere(last)) and last.destination is not None:
            yield frame, f"{lost} at {read.name(other[0])} instead of {read.name(last.destination)}"
        elif stage.kind in (StageKind.REACH, StageKind.GRASP) and arm not in stage.arms:
            waiting = stage.arms[0]
            place = relation(read.off_grip(stage, waiting)[frame], "its end")
            yield frame, f"{lost} while {read.gripper(waiting)} was {place}"
        elif stage.kind in (StageKind.GRASP, StageKind.LIFT):
            yield frame, f"{lost} {stage.shortfall(read.case, read.poses, frame)}"
        else:
            yield frame, f"{lost} {read.whereabouts(last, frame)}"


def _lone_lifts(read: Reading, errand: Errand) -> _Found:
    """Of what takes two hands."""
    index, arms = errand[0].object, errand[0].arms
    holders = read.gripped[:, arms, index]
    # By the hands' heights: the middle of what is lifted by one end rises half as far, and later.
    heights = read.measured.tcp[:, arms, 2]
    lowest = np.minimum.accumulate(np.where(holders, heights, np.inf))
    raised = np.where(holders, heights - lowest, 0)
    together = holders.all(axis=1)
    for frame in rises(np.ptp(raised, axis=1) > np.where(together, _AHEAD, _RAISED))[:1]:
        first, other = (arms[int(x)] for x in (raised[frame].argmax(), raised[frame].argmin()))
        lifted = f"{read.gripper(first)} lifted {read.name(index)}"
        lagged = "stayed lower" if together[frame] else "had no hold of it"
        yield frame, f"{lifted} while {read.gripper(other)} {lagged}"


def _topplings(read: Reading, errand: Errand) -> _Found:
    index = errand[0].object
    poses = read.poses[: int(read.held[:, index].argmax()) or None, index]
    ups = axes_of(poses)[:, 2] @ axes_of(poses[0])[2]
    if ups[-1] < _LIES and poses[-1, 2] < poses[0, 2] - _FALLEN:
        place = relation((poses[-1, :3] - poses[0, :3]) * (1, 1, 0), "the place where it had stood")
        frame = int(np.flatnonzero(ups > _LEANS)[-1]) + 1
        yield frame, f"{read.name(index)} was knocked over, and fell {place}"


def _undoings(read: Reading, errand: Errand) -> _Found:
    last = errand[-1]
    if last.kind != StageKind.LIFT:  # that is a loss
        for stirred in rises(~lasting(read.flags(errand)[:, -1], 6))[-1:]:
            places = read.poses[stirred - 1 :, last.object, :3]
            frame = stirred + max(
                int((np.linalg.norm(places - places[0], axis=1) > _MOVED).argmax()) - 1, 0
            )
            name, place = read.name(last.object), read.whereabouts(last, read.last)
            has_stayed = np.linalg.norm(places[-1] - places[0]) < _MOVED
            if has_stayed and last_move(read.poses[:, last.object, :3]) == read.last:
                freed = max(rises(~read.held[:, last.object]), default=stirred)
                yield freed, f"{name} never came to rest, and ended {place}"
            else:
                yield frame, f"{name} was knocked out of place, and ended {place}"


def _stray_pushes(read: Reading, errand: Errand) -> _Found:
    last, name = errand[-1], read.name(errand[-1].object)
    if last.kind != StageKind.PUSH or read.shift(last.object)[-1] < _MOVED:
        return
    places = read.poses[:, last.object, :2]
    frame = int(np.flatnonzero(np.linalg.norm(places - places[-1], axis=1) > _AT_REST)[-1]) + 1
    if (other := read.elsewhere(last)) and last.destination is not None:
        wrong, right = read.name(other[0]), read.name(last.destination)
        yield frame, f"{name} was pushed into {wrong} instead of {right}"
    elif frame < read.last:
        yield frame, f"{name} was left {read.whereabouts(last, frame)}"


def _strangers(read: Reading, errand: Errand) -> _Found:
    """An object that should have been left alone."""
    case, index, name = read.case, errand[0].object, read.name(errand[0].object)
    wanted = {each[0].object for each in read.errands}
    for other in (each for each in read.movable if each not in wanted):
        if not _grasps(errand):
            pushed = read.shift(other) > 1.5 * _MOVED
            if pushed[-1] and read.shift(index)[-1] < _MOVED:
                frame = int((read.shift(other) > 0.002).argmax())
                yield frame, f"the gripper pushed {read.name(other)} instead of {name}"
            continue
        for frame in rises(read.held[:, other]):
            gripper = read.gripper(int(read.gripped[frame, :, other].argmax()))
            took = f"{gripper} took {read.name(other)}"
            goal = case.goal_at(frame * case.period)
            was_asked_for = goal is not case.goals[-1] and other in goal.referents[:1]
            if not was_asked_for:
                yield frame, f"{took} instead of {name}"


def _disorders(read: Reading, errand: Errand) -> _Found:
    """An object that goes on this one has ended in this one's place."""
    index, name = errand[0].object, read.name(errand[0].object)
    for last in (each[-1] for each in read.errands if each[-1].destination == index):
        if (there := read.elsewhere(last)) and there[0] == errand[-1].destination:
            for frame in [x for x in rises(read.held[:, last.object]) if x < there[1]][-1:]:
                yield frame, f"the gripper took {read.name(last.object)} before {name} was in place"


# Where two fall on one frame, the first says more.
_FINDERS: tuple[Callable[[Reading, Errand], _Found], ...] = (
    _disorders,
    _strangers,
    _topplings,
    _lone_lifts,
    _losses,
    _undoings,
    _stray_pushes,
    _empty_closings,
    _passings,
)


def mishaps_of(read: Reading, errand: Errand) -> Iterator[Mishap]:
    for find in _FINDERS:
        for frame, words in find(read, errand):
            yield Mishap(
                frame, sentence(words), errand[0].object, final=find in (_disorders, _lone_lifts)
            )


def standstill(read: Reading, errand: Errand, ending: str) -> Mishap:
    """Where nothing else went wrong: the robot stopped, or the rollout did."""
    hands = np.dstack([read.executed.tcp[..., :3], read.executed.gripper])
    frame = min(last_move(hands) + _COASTING, read.last)
    stage, index = read.open_stage(errand, frame), errand[0].object
    if stage.kind in (StageKind.REACH, StageKind.GRASP) or not read.shift(index)[frame] > 0.005:
        arm = max(stage.arms, key=lambda each: np.linalg.norm(read.off_grip(stage, each)[frame]))
        place = relation(read.off_grip(stage, arm)[frame], read.grip_name(index))
        state = f"{read.gripper(arm)} {place}"
    elif stage.kind == StageKind.LIFT:
        state = f"{read.name(index)} {stage.shortfall(read.case, read.poses, frame)}"
    else:
        state = f"{read.name(index)} {read.whereabouts(errand[-1], frame)}"
    begins = ending if frame >= read.last - 1 else "the robot stopped"
    return Mishap(frame, sentence(f"{begins} with {state}"), index)


def sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."
