"""A suite's cases as a rig meets them. Their ids stay, so they pair with those of other worlds."""

import numpy as np

from rollyard.platform.core.case import Case, Goal, Rig, Scene
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.observation import ArmState
from rollyard.platform.core.seeding import random_stream
from rollyard.platform.robots.kinematics import kinematics_of
from rollyard.platform.tasks.pick.instructions import CARRY_ON, places_of, plain_naming, write_goal
from rollyard.platform.worlds.real.rig_file import Limits


def on_rig(case: Case, rig: Rig, limits: Limits) -> Case:
    scene = case.scene.model_copy(update={"rig": rig})
    goals = tuple(_as_seen(case, scene, goal) for goal in case.goals)
    case = case.model_copy(update={"scene": scene, "goals": goals})

    start = start_of(case).tcp[:3]
    above = [np.append(scene.objects[goal.target].position, start[2]) for goal in goals]
    for place in (start, *above):
        if (np.less(place, limits.workspace_low) | np.greater(place, limits.workspace_high)).any():
            raise RollyardError(
                f"A case takes the hand to {np.round(place, 2).tolist()} m, outside the rig's "
                "workspace. Widen limits.workspace_low and workspace_high, if that is safe."
            )
    return case


def start_of(case: Case) -> ArmState:
    gripper, joints = case.scene.rig.gripper, np.array(case.scene.start_joints)
    return ArmState(joints, kinematics_of("mujoco", gripper).forward(joints), gripper.stroke)


def layout_of(case: Case) -> str:
    """For the operator. It says nothing of the policy."""
    lines = [
        f"  {each.description:<24}x {1000 * each.position[0]:4.0f} mm   "
        f"y {1000 * each.position[1]:+4.0f} mm   turned {np.degrees(each.yaw):+4.0f}°"
        + f"   at {each.scale:.0%} size"
        * (abs(each.scale - 1) > 0.005)
        for each in case.scene.objects
    ]
    return "\n".join(lines)


def _as_seen(case: Case, scene: Scene, goal: Goal) -> Goal:
    """A relation such as "left of the cup in the front view" was written for another camera."""
    if goal.naming != "relation" or goal.instruction in CARRY_ON:
        return goal
    if any(place in goal.instruction for place in places_of(scene, goal.target)):
        return goal
    random, plain = random_stream("rig", case.id), plain_naming(scene.objects[goal.target])
    same = (goal.target, [goal.wording], goal.approach, goal.keep_out)
    written = write_goal(random, scene, "relation", *same) or write_goal(
        random, scene, plain, *same
    )
    assert written
    return written.model_copy(update={"time": goal.time})
