"""Where objects are, relative to one another's sites. Poses `[..., N, 7]` may have a time axis."""

import numpy as np

from rollyard.platform.core.geometry.pose import axes_of, compose
from rollyard.platform.core.scene import Assembly, Scene


def assembly_of(scene: Scene, index: int) -> Assembly:
    assembly = scene.objects[index].assembly
    assert assembly, f"the {scene.objects[index].description} has no site"
    return assembly


def site_pose(scene: Scene, poses: np.ndarray, index: int) -> np.ndarray:
    """`T_base_site`"""
    return compose(poses[..., index, :], assembly_of(scene, index).site.pose)


def in_site(scene: Scene, poses: np.ndarray, index: int, points: np.ndarray) -> np.ndarray:
    """Points `[..., 3]` of the base frame, in the frame of an object's site."""
    for pose in (poses[..., index, :], np.array(assembly_of(scene, index).site.pose)):
        points = np.einsum("...ij,...i->...j", axes_of(pose), points - pose[..., :3])
    return points


def margin_in(scene: Scene, poses: np.ndarray, index: int, points: np.ndarray) -> np.ndarray:
    """How far inside the outline of an object's site the points are (m), whatever their height."""
    site, local = assembly_of(scene, index).site, in_site(scene, poses, index, points)[..., :2]
    if site.round:
        return site.size[0] - np.linalg.norm(local, axis=-1)
    return (site.size[:2] - np.abs(local)).min(axis=-1)


def half_height(scene: Scene, poses: np.ndarray, index: int) -> np.ndarray:
    """How far a block reaches above and below its centre, however it lies."""
    site, up = assembly_of(scene, index).site, np.abs(axes_of(poses[..., index, :])[..., 2, :])
    if site.round:
        return site.size[0] * np.linalg.norm(up[..., :2], axis=-1) + site.size[2] * up[..., 2]
    return up @ site.size
