"""Each object's true state at one moment: labels for pointing, and a privileged Sys1's input."""

import math
from collections.abc import Mapping

import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import Episode
from rollyard.platform.core.geometry.camera import project
from rollyard.platform.core.geometry.pose import axes_of, hand_yaw
from rollyard.platform.core.task import Truth
from rollyard.platform.records.record import ObjectTruth
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.skills.sites import site_pose
from rollyard.platform.skills.take import grasp_of

_LEANING = 0.1  # the sine of a site's tilt


def truth_at(episode: Episode, frame: int, catalogue: Catalogue) -> Truth:
    case, track = SceneCase.of(episode.info.case), episode.truth
    assert track is not None
    poses, held_by = track.object_poses, None if track.held_by is None else track.held_by[frame]
    assets = catalogue.assets(case.scene)
    return Truth(case, assets, poses[frame], poses[0, :, 2], track.held[frame], held_by)


def object_truths(
    truth: Truth, tcp: np.ndarray, roles: Mapping[int, str]
) -> tuple[ObjectTruth, ...]:
    scene, centres, yaw = truth.case.scene, truth.object_poses[:, :3], float(hand_yaw(tcp))
    radii = np.array(
        [a.radius * each.scale for a, each in zip(truth.assets, scene.objects, strict=True)]
    )

    # Each centre with a point a radius away on each axis; the longest in the image is its size.
    points = centres[:, None] + np.eye(4, 3, -1) * radii[:, None, None]
    pixels = np.stack([project(camera, points, tcp, 1) for camera in scene.rig.cameras], axis=1)
    sizes = np.linalg.norm(pixels[:, :, 1:] - pixels[:, :, :1], axis=-1).max(axis=-1)
    spots = np.dstack([pixels[:, :, 0], sizes]).round(4).tolist()

    objects = []
    for index, each in enumerate(scene.objects):
        if each.is_loose:
            grasp = grasp_of(truth, index, yaw)
            aim = (*grasp.position.tolist(), grasp.yaw)
        else:
            site = site_pose(scene, truth.object_poses, index)
            x, y, _ = axes_of(site)[:, 2]
            aim = (*site[:3].tolist(), math.atan2(y, x) if math.hypot(x, y) > _LEANING else yaw)
        objects.append(
            ObjectTruth(
                noun=each.noun,
                colour=each.colour or "",
                role=roles.get(index, ""),
                position=centres[index].tolist(),
                radius=radii[index],
                grasp=aim,
                held=bool(truth.held[index]),
                spots=spots[index],
            )
        )
    return tuple(objects)
