"""An off-screen GL context: Mesa's in software, or EGL's on the GPU that Ray gave this process."""

import ctypes
import importlib
import os
from importlib.util import find_spec
from typing import Any

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.worlds.mujoco.render_backend import INSTALL_GL, Backend

_CUDA_DEVICE = 0x323A  # EGL_CUDA_DEVICE_NV, which counts only the GPUs that CUDA may use
_RGBA, _UNSIGNED_BYTE = 0x1908, 0x1401


def start_gl(backend: Backend) -> Any:
    """A new context, which is this thread's current one for as long as the caller keeps it."""
    # Software rendering on the caller's own thread is no slower, and leaves other cores free.
    os.environ.setdefault("LP_NUM_THREADS", "0")
    try:
        return _egl_context() if backend == "egl" else _SoftwareContext()
    except Exception as error:  # PyOpenGL reports a missing library in many ways
        raise RollyardError(
            f"Cannot start {backend} rendering ({error}). On Debian, run: {INSTALL_GL}"
        ) from error


class _SoftwareContext:
    """`mujoco.osmesa` goes through PyOpenGL, which shares the symbols of Mesa's LLVM with the whole
    process. Triton brings another LLVM, so loading one of torch's optimisers would then crash."""

    def __init__(self) -> None:
        self._mesa = ctypes.CDLL("libOSMesa.so.8", _mesas_scope())
        self._mesa.OSMesaCreateContextExt.restype = ctypes.c_void_p
        self._context = ctypes.c_void_p(self._mesa.OSMesaCreateContextExt(_RGBA, 24, 8, 0, None))
        self._pixel = ctypes.create_string_buffer(4)  # MuJoCo draws into buffers of its own
        if not self._mesa.OSMesaMakeCurrent(self._context, self._pixel, _UNSIGNED_BYTE, 1, 1):
            raise OSError("OSMesa made no context")

    def __del__(self) -> None:
        if getattr(self, "_context", None):
            self._mesa.OSMesaDestroyContext(self._context)


def _mesas_scope() -> int:
    """MuJoCo draws with the first GL library that was loaded, unless another shares its symbols.

    OpenCV loads one. Mesa must then share, which is safe once Triton has found its own LLVM.
    """
    try:
        ctypes.CDLL("libGL.so.1", os.RTLD_NOLOAD)
    except OSError:
        return ctypes.RTLD_LOCAL
    if find_spec("triton"):
        importlib.import_module("triton")
    return ctypes.RTLD_GLOBAL


def _egl_context() -> Any:
    library = importlib.import_module("mujoco.egl")
    choose_egl_device(library.EGL)
    context = library.GLContext(1, 1)
    context.make_current()
    return context


def choose_egl_device(egl: Any) -> None:
    """Has MuJoCo draw on this process's first CUDA device, which is the one that Ray gave it.

    EGL lists all of a node's GPUs, in an order that is not CUDA's.
    """
    devices = egl.eglQueryDevicesEXT()
    if len(devices) < 2 or not os.environ.get("CUDA_VISIBLE_DEVICES"):
        return

    if 0 in (numbers := [_cuda_number(egl, device) for device in devices]):
        os.environ.setdefault("MUJOCO_EGL_DEVICE_ID", str(numbers.index(0)))


def _cuda_number(egl: Any, device: Any) -> int | None:
    signature = ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
    query, number = signature(egl.eglGetProcAddress("eglQueryDeviceAttribEXT")), ctypes.c_ssize_t()
    return number.value if query(device, _CUDA_DEVICE, ctypes.byref(number)) else None
