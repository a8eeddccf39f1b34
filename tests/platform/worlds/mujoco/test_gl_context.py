import ctypes
import os
from types import SimpleNamespace
from unittest import mock

import pytest

from rollyard.platform.worlds.mujoco.gl_context import choose_egl_device


def driver(cuda_numbers):
    """As EGL_NV_device_cuda says: a device that CUDA may not use refuses the question."""

    @ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_void_p, ctypes.c_int, ctypes.POINTER(ctypes.c_long))
    def query(device, attribute, answer):
        if attribute != 0x323A or cuda_numbers[device - 1] is None:
            return 0
        answer[0] = cuda_numbers[device - 1]
        return 1

    return SimpleNamespace(
        eglQueryDevicesEXT=lambda: range(1, len(cuda_numbers) + 1),
        eglGetProcAddress=lambda _: ctypes.cast(query, ctypes.c_void_p).value,
    )


@pytest.mark.parametrize(
    ("variables", "cuda_numbers", "chosen"),
    [
        ({"CUDA_VISIBLE_DEVICES": "1"}, [None, None, 0, None], "2"),
        ({"CUDA_VISIBLE_DEVICES": "3,0"}, [1, 0, None, None], "1"),
        ({"CUDA_VISIBLE_DEVICES": "1", "MUJOCO_EGL_DEVICE_ID": "3"}, [None, 0, None, None], "3"),
        ({"CUDA_VISIBLE_DEVICES": "0"}, [None, None], None),
        ({"CUDA_VISIBLE_DEVICES": ""}, [None, None], None),
    ],
)
def test_an_actor_draws_on_the_gpu_that_ray_gave_it(variables, cuda_numbers, chosen):
    with mock.patch.dict(os.environ, variables, clear=True):
        choose_egl_device(driver(cuda_numbers))
        assert os.environ.get("MUJOCO_EGL_DEVICE_ID") == chosen
