"""What is staged to go wrong in a case."""

import numpy as np

from rollyard.platform.core.scene import Disturbance, Scene
from rollyard.platform.scenes.layouts import free_shift
from rollyard.platform.scenes.pushes import drawn_pushes
from rollyard.platform.tasks.pick.case import PickGoal

# Each push's time (s) and size, less near the object.
_PUSHES = {0.0: 1, 0.8: 1, 1.6: 0.7, 2.4: 0.35}
_TURN_PER_METRE = 25  # rad


def staged_disturbance(
    random: np.random.Generator, scene: Scene, radii: np.ndarray, goal: PickGoal, kind: str | None
) -> tuple[Disturbance, ...] | None:
    """None if the scene has no room for it."""
    time = round(random.uniform(0.4, 1.2), 1)
    match kind:
        case "empty_grasp" | "object_moves":
            distance = 0.05
            if kind == "empty_grasp":
                # The whole object must end up clear of the open hand, whatever its yaw.
                time, distance = 0, radii[goal.target] + 0.07
            shift = free_shift(random, scene, radii, goal.target, distance)
            return (Disturbance(kind=kind, time=time, offset=shift),) if shift else None
        case "position_error":
            angle, size = random.uniform(0, 2 * np.pi), random.uniform(0.03, 0.05)
            size *= 0.4 if goal.keep_out else 1
            offset = (size * np.cos(angle), size * np.sin(angle), 0)
            return (Disturbance(kind="position_error", time=time - 0.4, offset=offset),)
        case "view_drops":
            names = [camera.name for camera in scene.rig.cameras]
            views = (names, names[:1], names[1:])[random.integers(3)]
            return (Disturbance(kind="view_drops", time=time, duration=0.8, views=tuple(views)),)
    return ()


def injected_noise(random: np.random.Generator, spread: float) -> tuple[Disturbance, ...]:
    return drawn_pushes(random, spread, _PUSHES, _TURN_PER_METRE)
