"""Opening or shutting a drawer, by its handle and with a level hand."""

from dataclasses import dataclass

import mujoco
import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import ArmTrack, TruthTrack
from rollyard.platform.core.geometry.pose import angle_between, axes_of
from rollyard.platform.core.policy import Decision, Request
from rollyard.platform.core.scene import Scene
from rollyard.platform.core.stage import Stage, StageKind
from rollyard.platform.core.task import Truth
from rollyard.platform.skills.motion import DESCENT, Aim, Phase, at_height, follow, placed
from rollyard.platform.skills.sites import assembly_of, site_pose
from rollyard.platform.skills.skill import Skill, back_off, fingers_stopped, holds, is_shut, tops_of
from rollyard.platform.skills.stages import Grasp, Reach

_SPARE = {True: 0.02, False: 0.005}  # m from the end of its travel, open and shut
_STAND_OFF = 0.05  # m in front of the handle of an open drawer
_OVERHEAD = 0.08  # m above everything, where the hand turns
_SPEED = 0.07  # m/s
_FUNNEL = 0.014  # m beside the handle, within which the hand goes in
_BEYOND = {True: -0.001, False: 0.012}  # m past the end of its travel, where the hand aims


def to_go(scene: Scene, poses: np.ndarray, index: int, outward: bool) -> np.ndarray:
    """How far a drawer is from that end of its travel (m), for poses `[..., N, 7]`."""
    drawer, (inner, outer) = scene.objects[index], assembly_of(scene, index).travel
    moved = (poses[..., index, :2] - drawer.position) @ (np.cos(drawer.yaw), np.sin(drawer.yaw))
    return outer - moved if outward else moved - inner


@dataclass(frozen=True)
class Slide(Stage):
    """The drawer is at the end of its travel."""

    kind = StageKind.SLIDE
    outward: bool = True

    def holds(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> np.ndarray:
        left = to_go(case.scene, truth.object_poses, self.object, self.outward)
        return left < _SPARE[self.outward]

    def shortfall(self, case: SceneCase, poses: np.ndarray, frame: int) -> str:
        left = to_go(case.scene, poses[frame], self.object, self.outward)
        return f"{100 * left:.0f} cm from {'fully open' if self.outward else 'shut'}"


@dataclass(frozen=True)
class SlideDrawer(Skill):
    outward: bool = True

    @property
    def stages(self) -> tuple[Stage, ...]:
        own = self.object, None, self.arms
        return Reach(*own), Grasp(*own), Slide(*own, self.outward)

    def is_done(self, request: Request, truth: Truth) -> bool:
        left = to_go(truth.case.scene, truth.object_poses, self.object, self.outward)
        return bool(left < (0.003 if holds(request, truth, self.object) else _SPARE[self.outward]))

    def decide(self, request: Request, truth: Truth) -> Decision:
        now, scene, poses = request.observation, truth.case.scene, truth.object_poses
        handle, out = site_pose(scene, poses, self.object)[:3], axes_of(poses[self.object])[:, 0]
        if holds(request, truth, self.object):
            way = (to_go(scene, poses, self.object, self.outward) + _BEYOND[self.outward]) * out
            end = now.state.tcp[:3] + (way if self.outward else -way)
            return follow(request, lambda at: Aim(Phase.SLIDE, placed(at, end), 0.0, _SPEED))

        grasp, stroke = _facing(handle, out), scene.rig.gripper.stroke
        clear = float(to_go(scene, poses, self.object, True)) + _STAND_OFF
        overhead = tops_of(truth).max() + _OVERHEAD
        shut, near = is_shut(request, truth), np.linalg.norm(now.commanded.tcp[:3] - handle) < 0.015
        if shut and near and not fingers_stopped(request) and now.state.gripper > 0.004:
            return follow(request, lambda _: Aim(Phase.CLOSE, grasp, 0.0))
        blocked = shut or now.state.gripper < stroke / 2

        def aim(at: np.ndarray) -> Aim:
            ahead, turn = (at[:3] - handle) @ out, angle_between(at, grasp)
            aside = np.linalg.norm(at[:3] - handle - ahead * out)
            if aside < _FUNNEL and turn < 0.2 and not blocked:
                if abs(ahead) < 0.002:
                    return Aim(Phase.CLOSE, grasp, 0.0)
                return Aim(Phase.ALIGN, grasp, stroke, DESCENT)
            is_low, is_close = at[2] < overhead - 0.02, ahead < clear - 0.02
            if is_low and is_close and ahead > -0.02:
                return Aim(Phase.RECOVER, placed(at, at[:3] + (clear - ahead) * out), stroke)
            if is_low and (is_close or turn > 0.6):
                return Aim(Phase.RECOVER, at_height(at, overhead), stroke)
            before = placed(grasp, handle + clear * out)
            stay_high = is_close or turn > 0.5
            return Aim(Phase.APPROACH, at_height(before, overhead) if stay_high else before, stroke)

        return follow(request, aim)

    def leave(self, request: Request, truth: Truth) -> Decision | None:
        handle = site_pose(truth.case.scene, truth.object_poses, self.object)
        return back_off(request, truth, self.object, handle[:3])


def _facing(handle: np.ndarray, out: np.ndarray) -> np.ndarray:
    """The level hand whose fingers close from above and below, with its camera on the far side."""
    across = np.cross((0, 0, 1), out)
    across *= np.sign(across[0]) or 1
    axes, attitude = np.column_stack([across, np.cross(-out, across), -out]), np.empty(4)
    mujoco.mju_mat2Quat(attitude, axes.ravel())
    return np.concatenate([handle, attitude])
