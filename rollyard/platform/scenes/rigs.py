"""Camera rigs. Each split has its own, and each episode jitters the one that it draws."""

from dataclasses import dataclass

import numpy as np

from rollyard.platform.core.case import Split
from rollyard.platform.core.embodiment import Camera
from rollyard.platform.core.geometry.camera import look_at
from rollyard.platform.core.scene import VIEWS, Gripper, Rig
from rollyard.platform.core.seeding import pick

_AIM = np.array([0.53, 0.0, 0.09])
_BASES = {1: ((0, 0),), 2: ((0, 0.3), (0, -0.3))}  # m, by the number of arms
_FURTHER = 1.65  # times as far, to see the table of two arms


@dataclass(frozen=True)
class _Stand:
    bearing: float  # degrees round the table from straight opposite the robot
    elevation: float  # degrees
    distance: float  # m
    wrist_offset: float  # m in front of the fingers

    def eye(self, view: int, arms: int) -> np.ndarray:
        """Of a fixed camera. They count from 1, since view 0 is the wrist's."""
        bearing, elevation = np.radians(self.bearing + 75 * (view - 1)), np.radians(self.elevation)
        toward = np.array([np.cos(bearing), np.sin(bearing), np.tan(elevation)]) * np.cos(elevation)
        return _AIM + self.distance * _FURTHER ** (arms - 1) * toward


RIGS: dict[Split, dict[str, _Stand]] = {
    "train": {
        "centre": _Stand(0, 40, 0.72, 0.075),
        "left": _Stand(20, 38, 0.72, 0.07),
        "right": _Stand(-20, 38, 0.72, 0.08),
        "high": _Stand(0, 50, 0.74, 0.075),
    },
    "dev": {"high_left": _Stand(11, 47, 0.78, 0.085)},
    "test": {
        "wide_left": _Stand(33, 44, 0.76, 0.065),
        "wide_right": _Stand(-33, 44, 0.76, 0.09),
        "low": _Stand(-9, 31, 0.7, 0.085),
    },
}


def sample_rig(
    random: np.random.Generator,
    split: Split,
    gripper: Gripper,
    jitter: float,
    views: int,
    image_size: int,
    arms: int = 1,
) -> Rig:
    name = pick(random, RIGS[split])
    stand = RIGS[split][name]
    # Drawn for all three views, so that the view count changes nothing else in a scene.
    noise = random.uniform(-jitter, jitter, (len(VIEWS), 7))

    eye = np.array([stand.wrist_offset, 0, -0.11]) + noise[0, :3] / 10
    pose = look_at(eye, (0.01, 0, 0.06), (-1, 0, 0))
    cameras = [Camera(name="wrist", mount="tcp", T_mount_camera=pose, fovy=1.3 + noise[0, 6])]
    for index in range(1, views):
        eye, aim = stand.eye(index, arms) + noise[index, :3], _AIM + noise[index, 3:6] / 2
        pose, fovy = look_at(eye, aim, (0, 0, 1)), 0.78 + noise[index, 6]
        cameras.append(Camera(name=VIEWS[index], mount="base", T_mount_camera=pose, fovy=fovy))

    return Rig(
        name=name,
        cameras=tuple(cameras),
        image_size=image_size,
        gripper=gripper,
        bases=_BASES[arms],
    )


def displacement(rig: Rig) -> float:
    """The furthest that a fixed camera is from its stand along any axis (m). 0 for a user's rig."""
    stand = next((stands[rig.name] for stands in RIGS.values() if rig.name in stands), None)
    if not stand:
        return 0.0
    eyes = [stand.eye(view, len(rig.bases)) for view in range(1, len(rig.cameras))]
    places = [each.T_mount_camera[:3] for each in rig.cameras[1:]]
    return float(np.abs(np.subtract(places, eyes)).max(initial=0))
