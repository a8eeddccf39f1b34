"""The arm that each engine simulates, and its Embodiment."""

from functools import cache

from rollyard.platform.core.embodiment import Embodiment, View, arm_channels
from rollyard.platform.core.scene import Engine, Rig
from rollyard.platform.robots.arm_model import Arm
from rollyard.platform.robots.panda import PANDA
from rollyard.platform.robots.rizon import RIZON


def arm_of(engine: Engine) -> Arm:
    return PANDA if engine == "robosuite" else RIZON


def embodiment_of(engine: Engine, rig: Rig) -> Embodiment:
    names = tuple(each.name for each in rig.cameras)
    return _embodiment(engine, names, rig.image_size, rig.gripper.stroke)


@cache
def _embodiment(engine: Engine, views: tuple[str, ...], size: int, stroke: float) -> Embodiment:
    """One object for many cases, so that a batch of requests holds it once."""
    arm = arm_of(engine)
    channels = arm_channels(arm.joints, stroke)
    cameras = tuple(View(name=name, height=size, width=size) for name in views)
    return Embodiment(
        name=arm.name, state=channels, action=channels, cameras=cameras, rate=arm.rate
    )
