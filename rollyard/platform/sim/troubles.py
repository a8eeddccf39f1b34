"""What is staged to go wrong in a case."""

import numpy as np

from rollyard.platform.contracts.case import Goal, Scene, Trouble
from rollyard.platform.sim.layouts import free_shift

_NOISE_TIMES = (0.0, 0.8, 1.6)  # s; the rounds between them show the way back


def staged_trouble(
    random: np.random.Generator, scene: Scene, radii: np.ndarray, goal: Goal, kind: str | None
) -> tuple[Trouble, ...] | None:
    """None if the scene has no room for the trouble."""
    time = round(random.uniform(0.4, 1.2), 1)
    match kind:
        case "empty_grasp" | "object_moves":
            distance = 0.05
            if kind == "empty_grasp":
                # The whole object must end up clear of the open hand, whatever its yaw.
                time, distance = 0, radii[goal.target] + 0.07
            shift = free_shift(random, scene, radii, goal.target, distance)
            return (Trouble(kind=kind, time=time, offset=shift),) if shift else None
        case "position_error":
            angle, size = random.uniform(0, 2 * np.pi), random.uniform(0.03, 0.05)
            size *= 0.4 if goal.keep_out else 1
            offset = (size * np.cos(angle), size * np.sin(angle), 0)
            return (Trouble(kind="position_error", time=time - 0.4, offset=offset),)
        case "view_drops":
            names = [camera.name for camera in scene.rig.cameras]
            views = (names, names[:1], names[1:])[random.integers(3)]
            return (Trouble(kind="view_drops", time=time, duration=0.8, views=tuple(views)),)
    return ()


def injected_noise(random: np.random.Generator, spread: float) -> tuple[Trouble, ...]:
    if not spread:
        return ()
    pushes = random.normal(0, spread, (len(_NOISE_TIMES), 3))
    pushes[:, 2] = np.abs(pushes[:, 2]) / 2  # never into the table
    return tuple(
        Trouble(kind="position_error", time=time, offset=tuple(push))
        for time, push in zip(_NOISE_TIMES, pushes, strict=True)
    )
