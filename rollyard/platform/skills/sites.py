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
    site = site_pose(scene, poses, index)
    return np.einsum("...ij,...i->...j", axes_of(site), points - site[..., :3])


def margin_in(scene: Scene, poses: np.ndarray, index: int, points: np.ndarray) -> np.ndarray:
    """How far inside the outline of an object's site the points are (m), whatever their height."""
    site, local = assembly_of(scene, index).site, in_site(scene, poses, index, points)[..., :2]
    if site.round:
        return site.size[0] - np.linalg.norm(local, axis=-1)
    return (site.size[:2] - np.abs(local)).min(axis=-1)


def is_upright(pose: np.ndarray) -> np.ndarray:
    """Whether it stands on either end."""
    return np.abs(axes_of(pose)[..., 2, 2]) > 0.98
