"""The arm that each engine simulates, and its Embodiment."""

from functools import cache

from rollyard.platform.core.embodiment import Embodiment, View, arm_channels
from rollyard.platform.core.scene import Engine, Rig
from rollyard.platform.robots.arm_model import SIDES, Arm
from rollyard.platform.robots.panda import PANDA
from rollyard.platform.robots.rizon import RIZON


def arm_of(engine: Engine) -> Arm:
    return PANDA if engine == "robosuite" else RIZON


def embodiment_of(engine: Engine, rig: Rig) -> Embodiment:
    names = tuple(each.name for each in rig.cameras)
    return _embodiment(engine, names, rig.image_size, rig.gripper.stroke, len(rig.bases))


@cache
def _embodiment(
    engine: Engine, views: tuple[str, ...], size: int, stroke: float, arms: int
) -> Embodiment:
    """One object for many cases, so that a batch of requests holds it once."""
    arm = arm_of(engine)
    name, channels = arm.name, arm_channels(arm.joints, stroke)
    if arms > 1:
        name, channels = (
            f"{name}_pair",
            tuple(
                each.model_copy(update={"name": f"{side}_{each.name}", "arm": side})
                for side in SIDES
                for each in channels
            ),
        )
    cameras = tuple(View(name=each, height=size, width=size) for each in views)
    return Embodiment(name=name, state=channels, action=channels, cameras=cameras, rate=arm.rate)
