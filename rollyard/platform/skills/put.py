"""Putting an object in a container, on a block, or aside on the table."""

from dataclasses import dataclass

import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import ArmTrack, TruthTrack
from rollyard.platform.core.policy import Decision, Request
from rollyard.platform.core.scene import FINGER_TIP, Scene
from rollyard.platform.core.stage import Stage, StageKind
from rollyard.platform.core.task import Truth
from rollyard.platform.robots.arm_model import FINGER_THICKNESS
from rollyard.platform.scenes.layouts import WIDE_AREA
from rollyard.platform.skills.motion import DESCENT, Aim, Phase, at_height, follow, placed, slowing
from rollyard.platform.skills.sites import assembly_of, half_height, in_site, margin_in, site_pose
from rollyard.platform.skills.skill import Skill, holds, radii_of, span_of, tops_of
from rollyard.platform.skills.stages import Grasp, Lift, Move, Reach, at_rest
from rollyard.platform.skills.take import fetch, hover_height

_HEAP = 0.03  # m by which a container's contents may stand above its rim
_SEATED = 0.004  # m between a block and the one that it stands on
_CLEARANCE = 0.025  # m under a carried object
_GAP = 0.0015  # m from which it is let go
_FUNNEL, _ON_A_BLOCK = 0.018, 0.008  # m across the table, within which the hand goes down
_BESIDE = 0.03  # m across the table, within which the hand is still round the object
_CLEAR = 0.08  # m above its hovering height, where the hand ends
_GRID = np.mgrid[-1:1:13j, -1:1:13j].reshape(2, -1).T


def rests_at(
    scene: Scene, poses: np.ndarray, index: int, destination: int, rest_height: float
) -> np.ndarray:
    """Whether an object is in a container or stands on a block, for poses `[..., N, 7]`."""
    centre, size = poses[..., index, :3], assembly_of(scene, destination).site.size
    if not scene.objects[destination].is_loose:
        bottom = in_site(scene, poses, destination, centre)[..., 2] - rest_height
        return (margin_in(scene, poses, destination, centre) > 0) & (bottom < size[2] + _HEAP)

    way = centre - poses[..., destination, :3]
    gap = way[..., 2] - half_height(scene, poses, index) - half_height(scene, poses, destination)
    return (np.linalg.norm(way[..., :2], axis=-1) < max(size)) & (np.abs(gap) < _SEATED)


@dataclass(frozen=True)
class Release(Stage):
    """The object rests in or on its destination, and the hand does not hold it."""

    kind = StageKind.RELEASE

    def holds(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> np.ndarray:
        assert self.destination is not None
        poses = truth.object_poses
        there = rests_at(case.scene, poses, self.object, self.destination, poses[0, self.object, 2])
        return there & ~truth.held[:, self.object] & at_rest(self, case, truth)


@dataclass(frozen=True)
class Put(Skill):
    """Without a destination, the object goes to the nearest free place on the table."""

    @property
    def stages(self) -> tuple[Stage, ...]:
        kinds = (Reach, Grasp, Lift, Move, Release)
        return tuple(kind(self.object, self.destination, self.arms) for kind in kinds)

    def is_done(self, request: Request, truth: Truth) -> bool:
        if self.destination is None or holds(request, truth, self.object):
            return False
        scene, height = truth.case.scene, truth.rest_heights[self.object]
        return bool(rests_at(scene, truth.object_poses, self.object, self.destination, height))

    def decide(self, request: Request, truth: Truth) -> Decision:
        if not holds(request, truth, self.object):
            return fetch(request, truth, self.object)

        tcp, pose = request.observation.state.tcp, truth.object_poses[self.object]
        hang, offset = tcp[2] - span_of(truth, self.object)[0], tcp[:2] - pose[:2]

        spot, floor, rim = self._spot(truth, offset)
        end = np.append(spot + offset, max(floor + hang, rim + FINGER_TIP) + _GAP)
        obstacles = np.delete(tops_of(truth), self.object).max(initial=0)
        travel = obstacles + _CLEARANCE + max(hang, FINGER_TIP)
        stroke = truth.case.scene.rig.gripper.stroke
        funnel = _ON_A_BLOCK if self._is_stacked(truth) else _FUNNEL

        def aim(at: np.ndarray) -> Aim:
            across = float(np.linalg.norm(end[:2] - at[:2]))
            if across > funnel and at[2] < travel - 0.012:
                return Aim(Phase.LIFT, at_height(at, travel), 0.0, 1.4 * DESCENT)
            if across > funnel:
                return Aim(
                    Phase.CARRY, placed(at, np.append(end[:2], travel)), 0.0, slowing(across)
                )
            if at[2] - end[2] > _GAP / 2:
                return Aim(Phase.LOWER, placed(at, end), 0.0, DESCENT)
            return Aim(Phase.RELEASE, at, stroke)

        return follow(request, aim)

    def leave(self, request: Request, truth: Truth) -> Decision | None:
        now, hover = request.observation, hover_height(truth)
        at, stroke = now.commanded.tcp, truth.case.scene.rig.gripper.stroke
        across = np.linalg.norm(at[:2] - truth.object_poses[:, :2], axis=1)
        if at[2] > hover - 0.015 or across[self.object] > _BESIDE:
            return None
        if truth.held[self.object]:
            return follow(request, lambda at: Aim(Phase.RELEASE, at, stroke))

        # A hand that is round a close neighbour has come back for that one.
        loose = [each.is_loose for each in truth.case.scene.objects]
        if not self._is_stacked(truth) and across[loose].min() < across[self.object] - 0.01:
            return None
        return follow(request, lambda at: Aim(Phase.RETREAT, at_height(at, hover), stroke))

    def finish(self, request: Request, truth: Truth) -> Decision | None:
        """The hand rises clear, which gives the object time to settle."""
        height, stroke = hover_height(truth) + _CLEAR, truth.case.scene.rig.gripper.stroke
        if request.observation.commanded.tcp[2] > height - 0.015:
            return None
        return follow(
            request, lambda at: Aim(Phase.RETREAT, at_height(at, height), stroke, DESCENT)
        )

    def _is_stacked(self, truth: Truth) -> bool:
        return self.destination is not None and truth.case.scene.objects[self.destination].is_loose

    def _spot(self, truth: Truth, offset: np.ndarray) -> tuple[np.ndarray, float, float]:
        """Where its centre goes, and the least heights of its bottom and of the fingertips."""
        scene, poses = truth.case.scene, truth.object_poses
        radii, tops = radii_of(truth), tops_of(truth)
        others = [each for each in range(len(poses)) if each not in (self.object, self.destination)]

        def room(spots: np.ndarray) -> np.ndarray:
            """From each spot `[P, 2]` to the outline of each other object."""
            return np.linalg.norm(spots[:, None] - poses[others, :2], axis=-1) - radii[others]

        hand = scene.rig.gripper.stroke / 2 + FINGER_THICKNESS + np.linalg.norm(offset)
        if self.destination is None:
            spots = np.mean(WIDE_AREA, axis=0) + _GRID * np.ptp(WIDE_AREA, axis=0) / 2
            lack = (max(hand, radii[self.object]) + 0.01 - room(spots).min(axis=1)).clip(0)
            way = np.linalg.norm(spots - poses[self.object, :2], axis=1)
            return spots[(10 * lack + way).argmin()], 0.0, 0.0
        if self._is_stacked(truth):
            return poses[self.destination, :2], span_of(truth, self.destination)[1], 0.0

        # The middle of an empty container, or else a near place with room.
        size = assembly_of(scene, self.destination).site.size
        site = site_pose(scene, poses, self.destination)
        spare = max(size[0] - radii[self.object] - 0.008, 0)
        spots = site[:2] + spare * _GRID[np.linalg.norm(_GRID, axis=1) <= 1]
        inside = margin_in(scene, poses, self.destination, poses[others, :3]) > 0
        crowding = (radii[self.object] - room(spots)[:, inside]).clip(0).sum(axis=1)
        way = np.linalg.norm(spots - poses[self.object, :2], axis=1) * inside.any()
        spot = spots[(10 * crowding + np.linalg.norm(spots - site[:2], axis=1) + way).argmin()]

        gaps, floor, rim = room(spot[None])[0], site[2] - size[2], site[2] + size[2]
        margin = size[0] - np.linalg.norm(spot - site[:2])
        under = tops[others][inside & (gaps < radii[self.object])]
        beside = tops[others][inside & (gaps < hand)]
        return (
            spot,
            under.max(initial=floor if margin > radii[self.object] else rim),
            beside.max(initial=floor if margin > hand + 0.003 else rim),
        )
