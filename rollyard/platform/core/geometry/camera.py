"""Aiming a pinhole camera, and projecting through it."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from rollyard.platform.core.embodiment import Camera


def look_at(eye: ArrayLike, at: ArrayLike, up: ArrayLike) -> tuple[float, ...]:
    """The pose of a camera at `eye` that has `at` in the middle of its image."""
    back = np.subtract(eye, at)
    right = np.cross(np.asarray(up), back)
    axes = np.column_stack([right, np.cross(back, right), back])
    rotation = Rotation.from_matrix(axes / np.linalg.norm(axes, axis=0))
    return (*np.asarray(eye).tolist(), *rotation.as_quat(scalar_first=True).tolist())


def project(camera: Camera, points: np.ndarray, T_base_tcp: np.ndarray, size: int) -> np.ndarray:
    """Points `[..., 3]` of the base frame as (column, row) from the image's top left corner."""
    if camera.mount == "tcp":
        points = _into_frame(T_base_tcp, points)
    local = _into_frame(np.array(camera.T_mount_camera), points)

    focal = size / 2 / np.tan(camera.fovy / 2)
    return size / 2 + focal * local[..., :2] / -local[..., 2:] * (1, -1)


def unproject(
    camera: Camera, pixel: np.ndarray, T_base_tcp: np.ndarray, size: int, height: float
) -> np.ndarray:
    """The point of the base frame, at this height, that `project` takes to the pixel."""
    focal = size / 2 / np.tan(camera.fovy / 2)
    ray = np.array([(0, 0, 0), (*((pixel - size / 2) * (1, -1)), -focal)])
    ray = _out_of_frame(np.array(camera.T_mount_camera), ray)
    eye, ahead = _out_of_frame(T_base_tcp, ray) if camera.mount == "tcp" else ray
    return eye + (ahead - eye) * (height - eye[2]) / (ahead[2] - eye[2])


def _out_of_frame(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    return pose[:3] + Rotation.from_quat(pose[3:], scalar_first=True).apply(points)


def _into_frame(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    return (points - pose[:3]) @ Rotation.from_quat(pose[3:], scalar_first=True).as_matrix()
