"""One of two arms, as a skill for one arm would meet it, and the decision that joins them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rollyard.platform.core.geometry.pose import axes_of, grasp_turn, top_down, yaw_of
from rollyard.platform.core.observation import ArmState
from rollyard.platform.core.policy import Decision, Plan, Request, Status
from rollyard.platform.core.scene import FINGER_TIP
from rollyard.platform.core.task import Truth
from rollyard.platform.scenes.objects.grasp import Grasp
from rollyard.platform.skills.motion import Aim, Phase, at_height, follow, placed
from rollyard.platform.skills.put import Put
from rollyard.platform.skills.sites import assembly_of
from rollyard.platform.skills.skill import Skill, holds, in_reach, is_shut, span_of
from rollyard.platform.skills.take import fetch, hover_height

_GRIP_WIDTH = 0.025  # m, of what a hand closes on at an assembly's grips
_PARKED = np.array([0.5, 0.0, 0.22])  # m from its own base, clear of the other arm


class Hand:
    """Its request and its truth are in the frame of its own base."""

    def __init__(self, request: Request, truth: Truth, arm: int) -> None:
        assert truth.held_by is not None
        rig, now = truth.case.scene.rig, request.observation
        self.base, self.stroke = np.append(rig.bases[arm], 0.0), rig.gripper.stroke
        self.outward = np.sign(self.base[1])  # along y, away from the other arm
        shift = np.pad(self.base, (0, 4))

        def own(state: ArmState) -> ArmState:
            one = state.arms[arm]
            return replace(one, tcp=one.tcp - shift)

        seen = replace(now, state=own(now.state), commanded=own(now.commanded))
        history = [replace(each, state=own(each.state)) for each in request.history[-1:]]
        self.request = replace(request, observation=seen, history=history)
        poses = truth.object_poses - shift
        self.truth = replace(truth, object_poses=poses, held=truth.held_by[arm])
        self.pose = seen.commanded.tcp

    def holds(self, index: int) -> bool:
        return holds(self.request, self.truth, index)

    def grasp(self, index: int) -> Grasp:
        """At the grip of an assembly that is furthest towards this arm's side."""
        pose, yaw = self.truth.object_poses[index], float(yaw_of(self.pose))
        along = axes_of(pose)[:, 0]
        grips = pose[:3] + np.outer(assembly_of(self.truth.case.scene, index).grips, along)
        grip = grips[(self.outward * grips[:, 1]).argmax()]
        grip[2] = max(grip[2], FINGER_TIP + 0.004)
        yaw += float(grasp_turn(yaw, np.arctan2(along[1], along[0])))
        return Grasp(grip, yaw, _GRIP_WIDTH, span_of(self.truth, index)[1])

    def reaches(self, index: int) -> bool:
        return in_reach(self.grasp(index).position)

    def take(self, index: int) -> Decision:
        return fetch(self.request, self.truth, index, self.grasp(index))

    def stay(self) -> Decision:
        opening = self.request.observation.commanded.gripper
        return follow(self.request, lambda at: Aim(Phase.WAIT, at, opening))

    def let_go(self) -> Decision | None:
        """Open, and rise clear of everything. None once it has."""
        hover = hover_height(self.truth)
        if self.truth.held.any() or is_shut(self.request, self.truth):
            return follow(self.request, lambda at: Aim(Phase.RELEASE, at, self.stroke))
        if self.pose[2] > hover - 0.015:
            return None
        return follow(
            self.request, lambda at: Aim(Phase.RETREAT, at_height(at, hover), self.stroke)
        )

    def wait(self, place: np.ndarray = _PARKED, yaw: float | None = None) -> Decision:
        """Open, above the table."""
        place = np.append(place[:2], max(place[2], hover_height(self.truth)))
        pose = placed(self.pose, place) if yaw is None else top_down(place, yaw)
        return self.let_go() or follow(self.request, lambda _: Aim(Phase.WAIT, pose, self.stroke))

    def put_aside(self, wanted: Sequence[int]) -> Decision | None:
        """If it has lifted anything but these."""
        rises = self.truth.object_poses[:, 2] - self.truth.rest_heights
        for index in np.flatnonzero(rises > 0.01).tolist():
            if index not in wanted and self.holds(index):
                return Put(index).decide(self.request, self.truth)
        return None


@dataclass(frozen=True)
class TwoArmSkill(Skill, ABC):
    destination: int

    @abstractmethod
    def moves(self, hands: Sequence[Hand]) -> dict[Hand, Decision]:
        """For each hand. The first one's phase is that of the whole."""

    def decide(self, request: Request, truth: Truth) -> Decision:
        hands = hands_of(request, truth)
        return _joined(hands, self.moves(hands))

    def is_at_work(self, request: Request, truth: Truth) -> bool:
        return any(each.holds(self.object) for each in hands_of(request, truth))

    def leave(self, request: Request, truth: Truth) -> Decision | None:
        hands = hands_of(request, truth)
        moves = {each: move for each in hands if (move := each.let_go())}
        still = {each: each.stay() for each in hands if each not in moves}
        return _joined(hands, moves | still) if moves else None


def hands_of(request: Request, truth: Truth) -> list[Hand]:
    return [Hand(request, truth, arm) for arm in range(len(truth.case.scene.rig.bases))]


def _joined(hands: Sequence[Hand], moves: dict[Hand, Decision]) -> Decision:
    plans = []
    for hand in hands:
        if not (plan := moves[hand].plan):
            return moves[hand]
        plans.append(plan.shifted(hand.base))
    return Decision(Status.EXECUTE, Plan.together(plans), next(iter(moves.values())).phase)
