"""An episode that is another up to some frame, and a teacher's from there."""

from dataclasses import replace

import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import ArmTrack, Episode, TruthTrack
from rollyard.platform.core.policy import Decision, Request
from rollyard.platform.core.task import Task, Truth
from rollyard.platform.core.world import Teacher
from rollyard.platform.policies.reply import Trusted, ask_of
from rollyard.platform.robots.sys0_config import Sys0Config
from rollyard.platform.rollout.events import find_events
from rollyard.platform.rollout.loop import Lane, roll_out
from rollyard.platform.rollout.rules import Rules
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.worlds.mujoco.world import BranchWorld


class Mistaken(Task):
    """Its teacher takes each of two objects for the other. It is scored by the true task."""

    def __init__(self, task: Task, one: int, other: int) -> None:
        self._task, self._swapped = task, {one: other, other: one}

    def teach(self, request: Request, truth: Truth) -> Decision:
        scene = truth.case.scene
        order = [self._swapped.get(each, each) for each in range(len(scene.objects))]
        scene = scene.model_copy(update={"objects": tuple(scene.objects[x] for x in order)})
        seen = Truth(
            case=truth.case.model_copy(update={"scene": scene}),
            assets=[truth.assets[each] for each in order],
            object_poses=truth.object_poses[order],
            rest_heights=truth.rest_heights[order],
            held=truth.held[order],
            held_by=None if truth.held_by is None else truth.held_by[:, order],
        )
        return self._task.teach(request, seen)

    def progress(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> np.ndarray:
        return self._task.progress(case, measured, truth)


def taken_over(
    past: Episode, frame: int, task: Task, catalogue: Catalogue, limit: float
) -> Episode:
    """It has no views. The teacher has until the time `limit`, and only its rounds are kept."""
    case, via = SceneCase.of(past.info.case), past.executed.via
    world = BranchWorld(catalogue, past, task)
    world.frame = frame
    rate = round((1 if via is None else via.shape[1] + 1) / case.period)
    rules = Rules(sys0=Sys0Config.model_validate({"control_rate": rate}))
    longer = case.model_copy(update={"time_limit": limit})
    lane = Lane(world, ask_of(Trusted(Teacher(world))))
    (tail,) = roll_out([lane], past.info.policy, [longer], 1, rules)

    def joined(before: ArmTrack, after: ArmTrack) -> ArmTrack:
        return ArmTrack.of([*map(before.at, range(frame + 1)), *map(after.at, range(1, len(tail)))])

    times = np.concatenate([past.times[:frame], tail.times])
    measured, executed = joined(past.measured, tail.measured), joined(past.executed, tail.executed)
    assert tail.truth
    changes = {
        "outcome": tail.info.outcome,
        "events": find_events(case, times, executed, tail.truth),
        "rounds": tuple(x.model_copy(update={"frame": x.frame + frame}) for x in tail.info.rounds),
    }
    return replace(
        past,
        info=past.info.model_copy(update=changes),
        times=times,
        views={},
        measured=measured,
        executed=executed,
        requested=tail.requested,
        truth=tail.truth,
        progress=task.progress(case, measured, tail.truth),
    )
