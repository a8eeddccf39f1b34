"""The questions that only `pick` asks."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from rollyard.platform.core.geometry.camera import project
from rollyard.platform.core.geometry.pose import hand_yaw
from rollyard.platform.records.moment import is_blank
from rollyard.platform.records.record import UNKNOWN, Choice
from rollyard.platform.records.taught.bridge import Questions
from rollyard.platform.scenes.objects.grasp import choose_grasp
from rollyard.platform.skills.motion import Phase
from rollyard.platform.skills.take import ALIGNED_DISTANCE, ALIGNED_TURN
from rollyard.platform.tasks.pick.case import SIDES, PickCase, PickGoal
from rollyard.platform.tasks.pick.success import MISS_THRESHOLD

_PLACES = ("first", "second", "third", "fourth", "fifth", "sixth")
_FAILURES = ("none", "closed on nothing", "dropped the object", "took the wrong object")
_ORDER_MARGIN = 0.03  # of the image's width, between objects that are ranked


class PickQuestions(Questions):
    @cached_property
    def _goal(self) -> PickGoal:
        return PickCase.of(self._episode.info.case).goal_at(self._moment.inputs.observed_until)

    def choices(self) -> Sequence[Choice | None]:
        own = self.target(), self.constraint(), self.aligned(), self.held(), self.failure()
        return *own, self.recovery()

    def target(self) -> Choice | None:
        """By place in the picture, since a name would repeat the instruction."""
        camera = next(each for each in self._scene.rig.cameras if each.mount == "base")
        question = f"Counting from the left of the {camera.name} view, which object is the target?"
        candidates = (*_PLACES[: len(self._poses)], UNKNOWN)

        pixels = project(camera, self._poses[:, :3], self._tcp, 1)
        if is_blank(self._episode, self._frame, camera.name) or (np.abs(pixels - 0.5) > 0.5).any():
            return Choice("target", question, candidates, [UNKNOWN])

        gaps = np.delete(pixels[:, 0] - pixels[self._goal.target, 0], self._goal.target)
        if not len(gaps) or np.abs(gaps).min() < _ORDER_MARGIN or self._hides_another():
            return None
        return Choice("target", question, candidates, [_PLACES[(gaps < 0).sum()]])

    def constraint(self) -> Choice | None:
        if zone := self._goal.keep_out:
            question = "Would a straight move to the target stay out of the forbidden zone?"
            way = np.linspace(self._tcp[:2], self._poses[self._goal.target, :2], 40)
            margin = np.linalg.norm(way - zone.centre, axis=1).min() - zone.radius
        elif side := self._goal.approach:
            question = "Is the gripper on the side of the target that it must approach from?"
            margin = (self._tcp[:2] - self._poses[self._goal.target, :2]) @ SIDES[side]
        else:
            return None
        return (
            self._yes_no("constraint", question, bool(margin > 0)) if abs(margin) > 0.01 else None
        )

    def aligned(self) -> Choice | None:
        if self._shut:
            return None
        target, yaw = self._scene.objects[self._goal.target], float(hand_yaw(self._tcp))
        asset = self._catalogue.asset(self._scene.engine, target.asset)
        pose, gripper = self._poses[self._goal.target], self._scene.rig.gripper
        grasp = choose_grasp(asset, target.scale, pose, gripper, yaw)

        across = np.linalg.norm(grasp.position[:2] - self._tcp[:2])
        error = max(across / ALIGNED_DISTANCE, abs(grasp.yaw - yaw) / ALIGNED_TURN)
        question = "Is the gripper lined up with the target, ready to go down?"
        return None if 0.7 < error < 2 else self._yes_no("aligned", question, bool(error < 1))

    def held(self) -> Choice:
        return self._yes_no("held", "Is the target held now?", self._held[self._goal.target])

    def failure(self) -> Choice | None:
        target, question = self._goal.target, "Which failure has just happened?"
        if self._blank:
            return Choice("failure", question, (*_FAILURES, UNKNOWN), [UNKNOWN])

        heights = self._truth.object_poses[: self._frame + 1, target, 2]
        recent = heights[-12:]
        if self._held.any():
            answer = "none" if self._held[target] else "took the wrong object"
        elif recent.max() - heights[0] > MISS_THRESHOLD:
            answer = "dropped the object"
        elif self._shut and self._episode.measured.gripper[self._frame, 0] < 0.004:
            answer = "closed on nothing"
        elif self._shut or self._label.phase == Phase.RECOVER:
            return None
        else:
            answer = "none"
        return Choice("failure", question, (*_FAILURES, UNKNOWN), [answer])

    def _hides_another(self) -> bool:
        """A low hand, seen from the front, covers what stands behind it."""
        behind = self._tcp[:2] - self._poses[:, :2]
        return bool(
            ((behind[:, 0] > 0.04) & (np.abs(behind[:, 1]) < 0.1)).any() and self._tcp[2] < 0.2
        )
