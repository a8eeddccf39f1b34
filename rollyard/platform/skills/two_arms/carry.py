"""Carrying a tray by its two handles, with its load."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import ArmTrack, TruthTrack
from rollyard.platform.core.policy import Decision, Request, Status
from rollyard.platform.core.scene import Scene
from rollyard.platform.core.stage import Stage
from rollyard.platform.core.task import Truth
from rollyard.platform.skills.motion import DESCENT, Aim, Phase, at_height, follow, placed, slowing
from rollyard.platform.skills.put import Put, Release, rests_at
from rollyard.platform.skills.sites import assembly_of, in_site, margin_in
from rollyard.platform.skills.skill import in_reach
from rollyard.platform.skills.stages import Grasp, Lift, Move, Reach
from rollyard.platform.skills.two_arms.hands import Hand, TwoArmSkill

_TRAVEL = 0.06  # m above the table
_FUNNEL = 0.025  # m across the table, within which the tray goes down
_DOWN = 0.002  # m, from which it is let go


def is_loaded(scene: Scene, poses: np.ndarray, tray: int, load: int) -> np.ndarray:
    """Whether the load's centre is over the tray's floor, and no higher than the load is long."""
    centre, longest = poses[..., load, :3], max(assembly_of(scene, load).site.size)
    height = in_site(scene, poses, tray, centre)[..., 2]
    return (margin_in(scene, poses, tray, centre) > 0) & (height > 0) & (height < 2 * longest)


@dataclass(frozen=True)
class Deliver(Release):
    """The tray rests on its mark, released, with its load."""

    load: int = 0

    def holds(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> np.ndarray:
        loaded = is_loaded(case.scene, truth.object_poses, self.object, self.load)
        return super().holds(case, measured, truth) & loaded & ~truth.held[:, self.load]


@dataclass(frozen=True)
class CarryTray(TwoArmSkill):
    arms: tuple[int, ...] = (0, 1)
    load: int = 0

    @property
    def stages(self) -> tuple[Stage, ...]:
        own = self.object, self.destination, self.arms
        return Reach(*own), Grasp(*own), Lift(*own), Move(*own), Deliver(*own, self.load)

    def is_done(self, request: Request, truth: Truth) -> bool:
        scene, poses, height = truth.case.scene, truth.object_poses, truth.rest_heights[self.object]
        there = rests_at(scene, poses, self.object, self.destination, height)
        loaded = is_loaded(scene, poses, self.object, self.load) and not truth.held[self.load]
        return bool(there and loaded) and not self.is_at_work(request, truth)

    def moves(self, hands: Sequence[Hand]) -> dict[Hand, Decision]:
        for hand, other in (hands, hands[::-1]):
            if aside := hand.put_aside([self.object, self.load]):
                return {hand: aside, other: other.stay()}

        scene, poses = hands[0].truth.case.scene, hands[0].truth.object_poses
        holders = [each for each in hands if each.holds(self.object)]
        loaded = is_loaded(scene, poses, self.object, self.load)
        loaded &= not any(each.holds(self.load) for each in hands)
        if loaded and len(holders) == len(hands):
            return self._carry(hands)

        # A tray that is up, and lacks a hand or its load, goes down before anything else.
        rise = poses[self.object, 2] - hands[0].truth.rest_heights[self.object]
        if holders and rise > 2 * _DOWN:
            lowered = {each: _lower(each, rise) for each in holders}
            return lowered | {x: x.let_go() or x.stay() for x in hands if x not in holders}
        if not loaded:
            return self._reload(hands)
        if not all(each.reaches(self.object) for each in hands):
            return dict.fromkeys(hands, Decision(Status.ESCALATE))
        taking = {each: each.take(self.object) for each in hands if each not in holders}
        return taking | {each: each.stay() for each in holders}

    def _carry(self, hands: Sequence[Hand]) -> dict[Hand, Decision]:
        """One path is planned, for the left hand, and the right one keeps its place beside it."""
        left, right = hands
        poses, now = left.truth.object_poses, left.request.observation
        way = poses[self.destination, :3] - poses[self.object, :3]
        way[2] = left.truth.rest_heights[self.object] - poses[self.object, 2] + _DOWN / 2
        end = now.state.tcp[:3] + way

        def aim(at: np.ndarray) -> Aim:
            across, travel = float(np.linalg.norm(end[:2] - at[:2])), end[2] + _TRAVEL
            if across > _FUNNEL and at[2] < travel - 0.012:
                return Aim(Phase.LIFT, at_height(at, travel), 0.0, DESCENT)
            if across > _FUNNEL:
                over = placed(at, np.append(end[:2], travel))
                return Aim(Phase.CARRY, over, 0.0, slowing(across))
            if at[2] - end[2] > _DOWN / 2:
                return Aim(Phase.LOWER, placed(at, end), 0.0, DESCENT)
            return Aim(Phase.RELEASE, at, left.stroke)

        lead = follow(left.request, aim)
        assert lead.plan
        beside = right.pose + (lead.plan.tcp - left.pose) * (1, 1, 1, 0, 0, 0, 0)
        return {left: lead, right: replace(lead, plan=replace(lead.plan, tcp=beside))}

    def _reload(self, hands: Sequence[Hand]) -> dict[Hand, Decision]:
        def is_able(hand: Hand) -> bool:
            return all(in_reach(hand.truth.object_poses[x]) for x in (self.load, self.object))

        def distance(hand: Hand) -> float:
            return 0.0 if hand.holds(self.load) else abs(hand.truth.object_poses[self.load, 1])

        if not (able := sorted(filter(is_able, hands), key=distance)):
            return dict.fromkeys(hands, Decision(Status.ESCALATE))
        hand, other = able[0], hands[1 - hands.index(able[0])]
        if abs(other.pose[1] + other.base[1]) < 0.25 or hand.holds(self.object):
            return {
                other: other.wait(),
                hand: hand.stay() if hand.holds(self.load) else hand.wait(),
            }
        put = Put(self.load, self.object).decide(hand.request, hand.truth)
        return {hand: put, other: other.wait()}


def _lower(hand: Hand, rise: float) -> Decision:
    height = max(hand.request.observation.state.tcp[2] - 2 * rise, 0.015)
    return follow(hand.request, lambda at: Aim(Phase.RECOVER, at_height(at, height), 0.0, DESCENT))
