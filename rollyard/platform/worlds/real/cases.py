"""A suite's cases as a rig meets them. Their ids stay, so they pair with those of other worlds."""

import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.observation import ArmState
from rollyard.platform.core.scene import Rig
from rollyard.platform.core.task import Task
from rollyard.platform.robots.arm import embodiment_of
from rollyard.platform.robots.kinematics import kinematics_of
from rollyard.platform.worlds.real.rig_file import Limits


def on_rig(case: SceneCase, task: Task, rig: Rig, limits: Limits) -> SceneCase:
    robot = embodiment_of(case.scene.engine, rig)
    case = task.seen_through(case, rig).model_copy(update={"embodiment": robot})
    objects, referents = case.scene.objects, {x for goal in case.goals for x in goal.referents}

    start = start_of(case).tcp[:3]
    above = [np.append(objects[each].position, start[2]) for each in referents]
    for place in (start, *above):
        if (np.less(place, limits.workspace_low) | np.greater(place, limits.workspace_high)).any():
            raise RollyardError(
                f"A case takes the hand to {np.round(place, 2).tolist()} m, outside the rig's "
                "workspace. Widen limits.workspace_low and workspace_high, if that is safe."
            )
    return case


def start_of(case: SceneCase) -> ArmState:
    gripper, joints = case.scene.rig.gripper, np.array(case.scene.start_joints)
    return ArmState(joints, kinematics_of("mujoco", gripper).forward(joints), gripper.stroke)


def layout_of(case: SceneCase) -> str:
    """For the operator. It says nothing of the policy."""
    lines = [
        f"  {each.description:<24}x {1000 * each.position[0]:4.0f} mm   "
        f"y {1000 * each.position[1]:+4.0f} mm   turned {np.degrees(each.yaw):+4.0f}°"
        + f"   at {each.scale:.0%} size"
        * (abs(each.scale - 1) > 0.005)
        for each in case.scene.objects
    ]
    return "\n".join(lines)
