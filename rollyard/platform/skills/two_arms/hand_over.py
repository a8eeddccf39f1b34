"""Passing a long object from one hand to the other, in the air, and putting it down."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rollyard.platform.core.geometry.pose import angle_between, grasp_turn, top_down, yaw_of
from rollyard.platform.core.policy import Decision, Request, Status
from rollyard.platform.core.stage import Stage
from rollyard.platform.core.task import Truth
from rollyard.platform.skills.motion import DESCENT, Aim, Phase, at_height, follow, slowing
from rollyard.platform.skills.put import Put, Release, rests_at
from rollyard.platform.skills.skill import tops_of
from rollyard.platform.skills.stages import Grasp, Lift, Move, Reach
from rollyard.platform.skills.two_arms.hands import Hand, TwoArmSkill

_MEETING = 0.53  # m in front of the bases, midway between them
_CLEARANCE = 0.05  # m above everything else
_READY = 0.16, 0.09  # m to the side of that place and above it, where the receiver waits


@dataclass(frozen=True)
class HandOver(TwoArmSkill):
    """`arms` are the giver and the receiver."""

    @property
    def stages(self) -> tuple[Stage, ...]:
        giver, receiver = ((self.object, self.destination, (arm,)) for arm in self.arms)
        first = Reach(*giver), Grasp(*giver), Lift(*giver)
        return *first, Reach(*receiver), Grasp(*receiver), Move(*receiver), Release(*receiver)

    def is_done(self, request: Request, truth: Truth) -> bool:
        scene, height = truth.case.scene, truth.rest_heights[self.object]
        there = rests_at(scene, truth.object_poses, self.object, self.destination, height)
        return bool(there) and not self.is_at_work(request, truth)

    def moves(self, hands: Sequence[Hand]) -> dict[Hand, Decision]:
        giver, receiver = (hands[arm] for arm in self.arms)
        for hand, other in ((giver, receiver), (receiver, giver)):
            if aside := hand.put_aside([self.object]):
                return {hand: aside, other: other.stay()}

        if receiver.holds(self.object):
            is_near = np.linalg.norm(giver.pose[:2] - giver.grasp(self.object).position[:2]) < 0.05
            if is_near and (way_out := giver.let_go()):
                return {giver: way_out, receiver: receiver.stay()}
            put = Put(self.object, self.destination).decide(receiver.request, receiver.truth)
            return {receiver: put, giver: giver.wait()}
        if giver.holds(self.object):
            return self._offer(giver, receiver)

        # An object that has fallen within the receiver's reach need not be passed again.
        if receiver.reaches(self.object):
            return {receiver: receiver.take(self.object), giver: giver.wait()}
        if giver.reaches(self.object):
            return {giver: giver.take(self.object), receiver: receiver.wait()}
        return dict.fromkeys(hands, Decision(Status.ESCALATE))

    def _offer(self, giver: Hand, receiver: Hand) -> dict[Hand, Decision]:
        """The giver holds the object's free end out towards the other arm."""
        height = np.delete(tops_of(giver.truth), self.object).max() + _CLEARANCE
        meeting, tcp = np.array([_MEETING, 0, height]), giver.request.observation.state.tcp
        arm = tcp[:2] - giver.truth.object_poses[self.object, :2]
        length = float(np.linalg.norm(arm))
        if length < 0.04:  # held by its middle, it leaves no room for a second hand
            put = Put(self.object).decide(giver.request, giver.truth)
            return {giver: put, receiver: receiver.wait()}

        yaw = float(yaw_of(tcp))
        turn = np.angle(1j * giver.outward / complex(*arm))
        end = top_down(meeting - giver.base + (0, giver.outward * length, 0), yaw + turn)

        def aim(at: np.ndarray) -> Aim:
            if at[2] < height - 0.012:
                return Aim(Phase.LIFT, at_height(at, height), 0.0, 1.4 * DESCENT)
            return Aim(Phase.CARRY, end, 0.0, slowing(float(np.linalg.norm(end[:3] - at[:3]))))

        offer = follow(giver.request, aim)
        if np.linalg.norm(tcp[:3] - end[:3]) < 0.04 and angle_between(tcp, end) < 0.25:
            return {receiver: receiver.take(self.object), giver: offer}
        ready = meeting - receiver.base + (0, receiver.outward * _READY[0], _READY[1])
        own = float(yaw_of(receiver.pose))
        return {giver: offer, receiver: receiver.wait(ready, own + grasp_turn(own, np.pi / 2))}
