"""Which of a node's GPUs draws. EGL lists them all, in an order that is not CUDA's."""

import ctypes
import os
from typing import Any

_CUDA_DEVICE = 0x323A  # EGL_CUDA_DEVICE_NV, which counts only the GPUs that CUDA may use


def choose_egl_device(egl: Any) -> None:
    """Has MuJoCo draw on this process's first CUDA device, which is the one that Ray gave it."""
    devices = egl.eglQueryDevicesEXT()
    if len(devices) < 2 or not os.environ.get("CUDA_VISIBLE_DEVICES"):
        return

    if 0 in (numbers := [_cuda_number(egl, device) for device in devices]):
        os.environ.setdefault("MUJOCO_EGL_DEVICE_ID", str(numbers.index(0)))


def _cuda_number(egl: Any, device: Any) -> int | None:
    signature = ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
    query, number = signature(egl.eglGetProcAddress("eglQueryDeviceAttribEXT")), ctypes.c_ssize_t()
    return number.value if query(device, _CUDA_DEVICE, ctypes.byref(number)) else None
