"""Seating a peg in a socket, whichever way that leans."""

from dataclasses import dataclass, replace

import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import ArmTrack, TruthTrack
from rollyard.platform.core.geometry.pose import (
    angle_between,
    axes_of,
    compose,
    inverted,
    top_down,
    turn_about,
)
from rollyard.platform.core.policy import HISTORY, Decision, Request
from rollyard.platform.core.scene import FINGER_TIP, Assembly, Scene
from rollyard.platform.core.stage import Stage, StageKind
from rollyard.platform.core.task import Truth
from rollyard.platform.skills.motion import DESCENT, Aim, Phase, at_height, follow, placed, slowing
from rollyard.platform.skills.sites import assembly_of, in_site, site_pose
from rollyard.platform.skills.skill import Skill, back_off, holds, tops_of
from rollyard.platform.skills.stages import Grasp, Lift, Reach
from rollyard.platform.skills.take import fetch

_SEATED = 0.004  # m between the peg's end and the bottom of the hole
_PARALLEL = np.cos(np.radians(10))
_RUN_UP = 0.016  # m outside the mouth, where the peg is lined up
_FUNNEL, _ASKEW = 0.022, 0.3  # m off the axis and rad, within which the peg goes on
_SWING = 0.01  # m across the axis in a round, of an arm that has not settled
_PRESS, _PRESS_INSIDE = 0.004, 0.008  # m by which the set-point leads, on the rim and in the hole
_STALLED = 0.0015  # m along the axis
_SEARCH = 0.006  # m, the radius of the circles that feel for the hole
_SPEED = 0.04  # m/s
_JAMMED = 0.007  # m by which the hand has fallen behind its set-point
_DOWN = top_down((0, 0, 0), 0)


def left_to_seat(scene: Scene, poses: np.ndarray, peg: int, socket: int) -> np.ndarray:
    """How far the peg must still go in (m), or infinity if it is off the hole's axis."""
    centre = in_site(scene, poses, socket, poses[..., peg, :3])
    hole, shaft = assembly_of(scene, socket).site.size, assembly_of(scene, peg).site.size
    axes = axes_of(site_pose(scene, poses, socket))[..., 2], axes_of(poses[..., peg, :])[..., 2]
    parallel = np.abs((axes[0] * axes[1]).sum(axis=-1)) > _PARALLEL
    on_axis = parallel & (np.linalg.norm(centre[..., :2], axis=-1) < min(hole[:2]))
    return np.where(on_axis, centre[..., 2] + hole[2] - shaft[2], np.inf)


@dataclass(frozen=True)
class Align(Stage):
    """The peg is held on the hole's axis, at its mouth."""

    kind = StageKind.ALIGN

    def holds(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> np.ndarray:
        assert self.destination is not None
        depth = 2 * assembly_of(case.scene, self.destination).site.size[2]
        left = left_to_seat(case.scene, truth.object_poses, self.object, self.destination)
        return truth.held[:, self.object] & (left < depth + _RUN_UP)


@dataclass(frozen=True)
class Seat(Stage):
    """The peg's end is at the bottom of the hole."""

    kind = StageKind.SEAT

    def holds(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> np.ndarray:
        assert self.destination is not None
        return left_to_seat(case.scene, truth.object_poses, self.object, self.destination) < _SEATED


@dataclass(frozen=True)
class InsertPeg(Skill):
    destination: int

    @property
    def stages(self) -> tuple[Stage, ...]:
        kinds = (Reach, Grasp, Lift, Align, Seat)
        return tuple(kind(self.object, self.destination, self.arms) for kind in kinds)

    def is_done(self, request: Request, truth: Truth) -> bool:
        left = left_to_seat(truth.case.scene, truth.object_poses, self.object, self.destination)
        return bool(left < (_SEATED - 0.001 if holds(request, truth, self.object) else _SEATED))

    def decide(self, request: Request, truth: Truth) -> Decision:
        if not holds(request, truth, self.object):
            return fetch(request, truth, self.object)

        now, scene, poses = request.observation, truth.case.scene, truth.object_poses
        seated = self._seated_hand(request, truth)
        error = now.commanded.tcp[:3] - now.state.tcp[:3]
        axis = axes_of(site_pose(scene, poses, self.destination))[:, 2]
        stalled, stuck = (_gained_nothing(request, axis, rounds) for rounds in (1, HISTORY))
        depth = 2 * assembly_of(scene, self.destination).site.size[2]
        before = placed(seated, seated[:3] + (depth + _RUN_UP) * axis)
        reach = assembly_of(scene, self.object).site.size[2] + np.linalg.norm(
            now.state.tcp[:3] - poses[self.object, :3]
        )
        travel = max(np.delete(tops_of(truth), self.object).max() + reach + 0.02, before[2])
        jammed = -error @ axis > _JAMMED or stuck
        # Fingers that grip too low would meet the rim, so they let the peg slide the rest.
        mouth = site_pose(scene, poses, self.destination)[:3] + depth / 2 * axis
        short = FINGER_TIP + 0.001 - (seated[:3] - mouth) @ axis

        def offsets(at: np.ndarray) -> tuple[float, float, float]:
            """From the seated hand: along the axis, to its side, and in attitude."""
            out = (at[:3] - seated[:3]) @ axis
            aside = np.linalg.norm(at[:3] - seated[:3] - out * axis)
            return float(out), float(aside), float(angle_between(at, seated))

        # A moving arm swings wide, so it must have settled before the peg goes in.
        left, aside, turn = offsets(now.state.tcp)
        moved = now.state.tcp[:3] - (request.history[-1] if request.history else now).state.tcp[:3]
        settled = aside < _FUNNEL and turn < _ASKEW and left < depth + 2 * _RUN_UP
        settled &= bool(np.linalg.norm(np.cross(moved, axis)) < _SWING)
        deepest = max(left - (_PRESS if left > depth - 0.003 else _PRESS_INSIDE), 0)

        def aim(at: np.ndarray) -> Aim:
            out, aside, turn = offsets(at)
            entering = out < depth + _RUN_UP / 2 and aside < _FUNNEL
            if entering and short > 0 and out < short + 0.001:
                return Aim(Phase.RELEASE, at, scene.rig.gripper.stroke)
            if entering and (jammed or turn > _ASKEW):
                return Aim(Phase.RECOVER, placed(at, at[:3] + _RUN_UP * axis), 0.0, DESCENT)
            if (entering or settled) and not jammed:
                deeper = seated[:3] + max(out - _PRESS_INSIDE, deepest) * axis
                return Aim(Phase.INSERT, placed(seated, deeper), 0.0, _SPEED)
            across = float(np.linalg.norm(at[:2] - before[:2]))
            if across < _FUNNEL and turn < _ASKEW:
                return Aim(Phase.LOWER, before, 0.0, min(slowing(at[2] - before[2]), DESCENT))
            if at[2] < travel - 0.012:
                return Aim(Phase.LIFT, at_height(at, travel), 0.0, 1.4 * DESCENT)
            return Aim(Phase.CARRY, at_height(before, travel), 0.0, slowing(across))

        decision = follow(request, aim)
        if stalled and decision.phase == Phase.INSERT and left < depth + _RUN_UP / 2:
            return _searching(decision, now.commanded.tcp)
        return decision

    def leave(self, request: Request, truth: Truth) -> Decision | None:
        return back_off(request, truth, self.object, truth.object_poses[self.object, :3])

    def _seated_hand(self, request: Request, truth: Truth) -> np.ndarray:
        """Of the ways in which the peg fits, the one that leaves the hand most nearly at home."""
        scene, poses, now = truth.case.scene, truth.object_poses, request.observation
        peg, hole = assembly_of(scene, self.object), assembly_of(scene, self.destination).site
        turns, centre = _symmetries(peg), (0, 0, peg.site.size[2] - hole.size[2])
        fits = [(*centre, *turn_about((0, 0, 1), each)) for each in turns]
        fits += [(*centre, 0, np.cos(each / 2), np.sin(each / 2), 0) for each in turns]

        T_peg_tcp = compose(inverted(poses[self.object]), now.state.tcp)
        hands = compose(compose(site_pose(scene, poses, self.destination), fits), T_peg_tcp)
        return hands[
            (angle_between(hands, now.commanded.tcp) + 2 * angle_between(hands, _DOWN)).argmin()
        ]


def _gained_nothing(request: Request, axis: np.ndarray, rounds: int) -> bool:
    now, past = request.observation.state.tcp[:3], request.history[-rounds:]
    gains = (abs((each.state.tcp[:3] - now) @ axis) for each in past)
    return len(past) == rounds and max(gains) < _STALLED


def _searching(decision: Decision, hand: np.ndarray) -> Decision:
    """With circles across the peg, of four waypoints each.

    They turn opposite ways on the two sides of the table, so a mirrored example is a true one.
    """
    assert decision.plan
    tcp, (x, y, _) = decision.plan.tcp.copy(), axes_of(hand).T
    turns = np.copysign(np.pi / 2, hand[1]) * np.arange(len(tcp))[:, None]
    tcp[:, :3] += _SEARCH * (np.cos(turns) * x + np.sin(turns) * y)
    return replace(decision, plan=replace(decision.plan, tcp=tcp))


def _symmetries(peg: Assembly) -> np.ndarray:
    """The turns about its axis that leave it as it was."""
    first = peg.parts[0]
    count = 4 if first.size[0] == first.size[1] else 2 * len(peg.parts)
    return np.linspace(0, 2 * np.pi, count, endpoint=False)
