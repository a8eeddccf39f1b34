"""Pushing a piece across the table with shut fingers, into a marked area."""

from dataclasses import dataclass

import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import ArmTrack, TruthTrack
from rollyard.platform.core.geometry.pose import angle_between, grasp_turn, top_down, yaw_of
from rollyard.platform.core.policy import Decision, Request, Status
from rollyard.platform.core.scene import FINGER_TIP
from rollyard.platform.core.stage import Stage, StageKind
from rollyard.platform.core.task import Truth
from rollyard.platform.skills.motion import DESCENT, Aim, Phase, at_height, follow
from rollyard.platform.skills.sites import margin_in
from rollyard.platform.skills.skill import Skill, in_reach, radii_of
from rollyard.platform.skills.stages import Reach, at_rest
from rollyard.platform.skills.take import hover_height, reachable_yaw, straighten

LIFTED = 0.015  # m: more than a piece rises when it tips over
RUN_UP = 0.025  # m from a piece's outline to where the TCP comes down

_HEIGHT = FINGER_TIP + 0.004  # m, of the TCP
_SPEED = 0.07  # m/s
_FUNNEL = 0.015  # m across the table, within which the hand goes down
_OFF_LINE = 0.018  # m to the side, beyond which the hand begins again
_INSIDE, _WELL_INSIDE = 0.012, 0.035  # m: where a piece may stay, and how far it is pushed


def was_lifted(truth: TruthTrack, index: int) -> np.ndarray:
    """For each frame, whether it has been by then."""
    heights = truth.object_poses[:, index, 2]
    return np.logical_or.accumulate(heights - heights[0] > LIFTED)


@dataclass(frozen=True)
class Push(Stage):
    """The object rests with its centre in the area, and has never been lifted."""

    kind = StageKind.PUSH

    def holds(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> np.ndarray:
        assert self.destination is not None
        poses = truth.object_poses
        inside = margin_in(case.scene, poses, self.destination, poses[:, self.object, :3]) > 0
        return inside & at_rest(self, case, truth) & ~was_lifted(truth, self.object)


@dataclass(frozen=True)
class PushInto(Skill):
    destination: int

    @property
    def stages(self) -> tuple[Stage, ...]:
        return tuple(kind(self.object, self.destination, self.arms) for kind in (Reach, Push))

    def is_done(self, request: Request, truth: Truth) -> bool:
        poses = truth.object_poses
        margin = margin_in(truth.case.scene, poses, self.destination, poses[self.object, :3])
        at_work = self._is_behind(truth, request.observation.commanded.tcp)
        return bool(margin > (_WELL_INSIDE if at_work else _INSIDE))

    def decide(self, request: Request, truth: Truth) -> Decision:
        now, hover = request.observation, hover_height(truth)
        piece, heading, distance = self._line(truth)
        radius = radii_of(truth)[self.object]
        start = piece - heading * (radius + RUN_UP)
        if not in_reach(start):
            return Decision(Status.ESCALATE)

        # Fingers that are apart may be round something, so they shut only above the objects.
        is_apart = now.state.gripper > 0.006
        opening = truth.case.scene.rig.gripper.stroke if is_apart else 0.0
        if tilted := straighten(request, truth, opening):
            return tilted
        yaw = float(yaw_of(now.commanded.tcp))
        yaw = reachable_yaw(yaw + float(grasp_turn(yaw, np.arctan2(heading[1], heading[0]))))
        pushing = not is_apart and self._is_behind(truth, now.commanded.tcp)

        def aim(at: np.ndarray) -> Aim:
            nonlocal pushing
            down = top_down(np.append(start, _HEIGHT), yaw)
            lined_up = np.linalg.norm(at[:2] - start) < _FUNNEL and angle_between(at, down) < 0.3
            pushing = pushing or bool(lined_up and at[2] < _HEIGHT + 0.002 and not is_apart)
            if pushing:
                # Straight on: fingers that steered would roll the piece off their face.
                left = distance - radius - (at[:2] - piece) @ heading
                ahead = top_down(np.append(at[:2] + left * heading, _HEIGHT), yaw)
                return Aim(Phase.PUSH, ahead, 0.0, _SPEED)
            if lined_up and not is_apart:
                return Aim(Phase.ALIGN, down, 0.0, DESCENT)
            if at[2] < hover - 0.015:
                return Aim(Phase.RECOVER, at_height(at, hover), opening)
            return Aim(Phase.APPROACH, at_height(down, hover), 0.0)

        return follow(request, aim)

    def is_at_work(self, request: Request, truth: Truth) -> bool:
        return self._is_behind(truth, at_height(request.observation.commanded.tcp, _HEIGHT))

    def leave(self, request: Request, truth: Truth) -> Decision | None:
        at, hover = request.observation.commanded.tcp, hover_height(truth)
        across = np.linalg.norm(at[:2] - truth.object_poses[self.object, :2])
        near = across < radii_of(truth)[self.object] + 2 * RUN_UP
        if at[2] > hover - 0.015 or not near:
            return None
        opening = request.observation.commanded.gripper
        return follow(request, lambda at: Aim(Phase.RETREAT, at_height(at, hover), opening))

    def _line(self, truth: Truth) -> tuple[np.ndarray, np.ndarray, float]:
        """Where the piece is, and the direction and distance from there to the area's middle."""
        piece, end = truth.object_poses[[self.object, self.destination], :2]
        distance = float(np.linalg.norm(end - piece))
        return piece, (end - piece) / max(distance, 1e-9), distance

    def _offsets(self, truth: Truth, at: np.ndarray) -> tuple[float, float]:
        """Of the hand from the piece: along its way, and to the side."""
        piece, (x, y), _ = self._line(truth)
        return float((at[:2] - piece) @ (x, y)), float((at[:2] - piece) @ (-y, x))

    def _is_behind(self, truth: Truth, at: np.ndarray) -> bool:
        along, aside = self._offsets(truth, at)
        near = -radii_of(truth)[self.object] - RUN_UP - 0.01 < along < -0.01
        return bool(near and abs(aside) < _OFF_LINE and at[2] < _HEIGHT + 0.006)
