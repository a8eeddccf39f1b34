"""The label of a failed episode: by its task's stages, or else by what its robot did."""

from dataclasses import replace

import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import CUT_SHORT, Episode, Failure, Outcome
from rollyard.platform.core.stage import Mishap, StageKind
from rollyard.platform.core.task import Task, task_of
from rollyard.platform.rollout.diagnosis.mishaps import mishaps_of, sentence, standstill
from rollyard.platform.rollout.diagnosis.reading import Errand, Reading
from rollyard.platform.rollout.events import is_closing

_SETTLING = 5  # frames in which a stage that a mishap passes by accident is not yet a recovery
_STILL = 0.01  # of a number's range in the episode
_VISIBLE = 0.1  # of a channel's range in the source, by which a replay has left it


def explained(episode: Episode, task: Task | None = None, about: int | None = None) -> Episode:
    """With its `failure`, if it failed. `about` is the object that is known to be at fault."""
    if not episode.info.failed:
        return episode
    if refusal := episode.info.case.refusal:
        last = episode.info.rounds[-1].frame if episode.info.rounds else 0
        return with_failure(episode, _robots(episode, last, f"it did not refuse, though {refusal}"))
    return with_failure(episode, _by_stages(episode, task, about) or _by_the_robot(episode))


def with_failure(episode: Episode, failure: Failure | None) -> Episode:
    return replace(episode, info=episode.info.model_copy(update={"failure": failure}))


def failure_of(episode: Episode) -> Failure | None:
    """Of a stored episode. One that was imported or judged later is read now."""
    info = episode.info
    if not (info.failed or info.correction):
        return None
    return info.failure or explained(episode, task_of(info.case)).info.failure


def marked_failure(episode: Episode, time: float | None, note: str) -> Failure:
    """As a person tells it. What they leave out is read from the episode."""
    read = failure_of(episode)
    assert read
    if time is None:
        return read.model_copy(update={"explanation": note or read.explanation})
    frame = int(np.abs(episode.times - time).argmin())
    marked = _robots(episode, frame, "it failed")
    stage = read.stage if episode.truth else marked.stage
    explanation = note or "A person marked this moment as the failure."
    return marked.model_copy(update={"stage": stage, "explanation": explanation})


def departure(replay: Episode, source: Episode, start: int) -> Failure:
    """Where a world has no stages: when the robot visibly left the path that had succeeded."""
    count = min(len(replay), len(source))
    ours, theirs = _channels(replay), _channels(source)
    gaps = {
        x: np.abs(ours[x][:count] - theirs[x][:count]).max(axis=1) for x in ours.keys() & theirs
    }
    shares = {x: gaps[x] / (np.ptp(theirs[x], axis=0).max() or np.inf) for x in sorted(gaps)}
    seen = [
        (int((x > _VISIBLE).argmax()), name) for name, x in shares.items() if x.max() > _VISIBLE
    ]
    if not seen:
        frame = min(start + 1, len(replay) - 1)
        return _robots(replay, frame, "the actions began to differ from those that had succeeded")

    frame, name = min(seen)
    unit = next((f" {x.unit}" for x in replay.embodiment.state if x.name == name and x.unit), "")
    words = f"the robot's {name} left the path that had succeeded, by up to {gaps[name].max():.2g}"
    return _robots(replay, frame, words + unit)


def _by_stages(episode: Episode, task: Task | None, about: int | None) -> Failure | None:
    """The earliest mishap that nothing made up for."""
    case, truth = episode.info.case, episode.truth
    if not (task and truth and isinstance(case, SceneCase) and (stages := task.stages(case))):
        return None
    read = Reading(episode, stages)
    left = [each for each in read.errands if not read.is_done(each)]
    found = [
        (mishap, errand)
        for errand in left
        for mishap in mishaps_of(read, errand)
        if mishap.final
        or (_stands(read, errand, mishap) and _concerns(read, errand, mishap, about))
    ]
    errand = next(iter(sorted(left, key=lambda x: x[0].object != about)), read.errands[-1])
    if own := task.mishap(case, episode.measured, truth):
        found.insert(0, (own, next((x for x in read.errands if x[0].object == own.object), errand)))

    if found:
        mishap, errand = min(found, key=lambda pair: pair[0].frame)
    elif left:
        begun = [each for each in left if read.level(each, read.last)]
        errand = begun[0] if begun and about is None else errand
        mishap = standstill(read, errand, _ending(episode))
    else:
        mishap = Mishap(read.last, sentence(f"{_ending(episode)} with {_too_late(episode)}"))
    return Failure(
        stage=read.open_stage(errand, mishap.frame).kind,
        frame=mishap.frame,
        time=float(episode.times[mishap.frame]),
        explanation=mishap.explanation,
        object=mishap.object,
    )


def _stands(read: Reading, errand: Errand, mishap: Mishap) -> bool:
    return read.level(errand, read.last) <= read.level(errand, mishap.frame + _SETTLING)


def _concerns(read: Reading, errand: Errand, mishap: Mishap, about: int | None) -> bool:
    """A mishap that touches no object is put down to the nearest one that is still wanted."""
    frame = mishap.frame
    if read.shift(errand[0].object)[min(frame + _SETTLING, read.last)] > 0.02:
        return True

    def distance(each: Errand) -> float:
        return min(float(np.linalg.norm(read.off_grip(each[0], x)[frame])) for x in each[0].arms)

    wanted = [each for each in read.errands if not read.is_done(each, min(frame + 2, read.last))]
    if about is not None:
        return errand[0].object == about and errand in wanted[:1]
    waiting = {each[0].object for each in wanted}
    ready = [each for each in wanted if each[-1].destination not in waiting]
    return errand == min(ready or [errand], key=distance)


def _too_late(episode: Episode) -> str:
    if episode.info.outcome in CUT_SHORT:
        return "every stage passed, but the policy had not said that it was done"
    return "every stage passed, but not for the whole of the final hold"


def _by_the_robot(episode: Episode) -> Failure:
    """Nothing shows that it had failed before its progress peaked or its robot stopped."""
    last, progress = len(episode) - 1, episode.progress
    if progress is not None and 0 < progress.argmax() < last:
        words = f"progress reached {progress.max():.0%}, and went no further"
        return _robots(episode, int(progress.argmax()), words)

    numbers = np.column_stack([np.empty((last + 1, 0)), *_channels(episode).values()])
    moving = (np.abs(numbers - numbers[-1]) > _STILL * np.ptp(numbers, axis=0)).any(axis=1)
    frame = int(np.flatnonzero(moving).max(initial=-1)) + 1
    if numbers.size and episode.times[last] - episode.times[frame] >= 1:
        return _robots(episode, frame, "the robot stopped before the task was done")
    return _robots(episode, last, f"{_ending(episode)} before the task was done")


def _robots(episode: Episode, frame: int, words: str) -> Failure:
    """The stage goes by the gripper: before it first switches, while it stays so, and after."""
    stage, switched = StageKind.MOVE, _switched(episode)
    if switched is not None:
        firsts = np.flatnonzero(switched[: frame + 1])
        if not len(firsts):
            stage = StageKind.REACH
        else:
            stage = StageKind.MOVE if switched[frame] else StageKind.RELEASE
            words += f"; the gripper had first switched at {episode.times[firsts[0]]:.1f} s"
    time = float(episode.times[frame])
    return Failure(stage=stage, frame=frame, time=time, explanation=sentence(words))


def _switched(episode: Episode) -> np.ndarray | None:
    """For each frame, whether a gripper's command is over half way from where it began."""
    robot, commands = episode.embodiment, episode.executed
    if commands.gripper.size:
        shut = is_closing(robot.stroke, commands.gripper)
        return (shut != shut[0]).any(axis=1)
    own = [each for each in robot.action if each.track == "vector"]
    is_gripper = np.repeat([x.kind == "gripper" for x in own], [x.size for x in own])
    if commands.vector is None or not is_gripper.any() or len(episode) < 2:
        return None
    travel = np.abs(commands.vector[1:, is_gripper] - commands.vector[1, is_gripper])
    return np.append(False, (travel > travel.max(axis=0) / 2).any(axis=1))


def _channels(episode: Episode) -> dict[str, np.ndarray]:
    """What its robot measured, each `[T, size]`."""
    return {  # of a pose, the position: a quaternion may change its sign
        each.name: (numbers[:, :3] if each.track == "tcp" else numbers).astype(float)
        for each, numbers in episode.measured.by_channel(episode.embodiment.state)
    }


def _ending(episode: Episode) -> str:
    outcome = episode.info.outcome
    if outcome == Outcome.TIMEOUT:
        return "the time ran out"
    if outcome in CUT_SHORT:
        return f"the rollout was cut short ({outcome.replace('_', ' ')})"
    return "the episode ended"
