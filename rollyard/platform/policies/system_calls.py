"""Tells one process of each file that another opens, and each network address that it calls.

Python's audit hooks miss what safetensors, HDF5 and ONNX Runtime open, and whatever a subprocess
does. So the watched process has Linux report those system calls (see `man seccomp_unotify`). Each
then goes ahead unchanged: this is no sandbox.
"""

import ctypes
import fcntl
import os
import platform
import re
import select
import socket
import struct
import sys
from contextlib import suppress
from typing import Protocol

# For each machine: its id in a filter, the number of `seccomp`, and those of the watched calls.
_MACHINES = {
    "x86_64": (0xC000003E, 317, {2: "open", 257: "openat", 437: "openat2", 42: "connect"}),
    "aarch64": (0xC00000B7, 277, {56: "openat", 437: "openat2", 203: "connect"}),
}
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_NO_NEW_PRIVILEGES, _SET_FILTER = 38, 1
_NEW_LISTENER, _KEEP_SPECULATION = 8, 4
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_NOTICE = struct.Struct("QIIiIQ6Q")  # id, thread, flags, call, machine, address, arguments
_CURRENT_FOLDER = -100
_LEAST_KERNEL = (5, 5)  # which can let a reported call go ahead
_LONGEST_PATH = 4096
_PAUSE = 1000  # ms between looks at whether the watch is over


class Observer(Protocol):
    watching: bool

    def opened(self, path: str, flags: int) -> None: ...

    def connected(self) -> None: ...

    def missed(self) -> None:
        """A call could not be read."""


def report_own_calls() -> int | None:
    """The descriptor for `watch`, or None on a system without this. Call it before any thread
    begins, and open nothing until another process is watching."""
    kernel = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    if sys.platform != "linux" or platform.machine() not in _MACHINES or kernel < _LEAST_KERNEL:
        return None
    machine, seccomp, calls = _MACHINES[platform.machine()]

    steps = [(_LOAD, 0, 0, 4), (_JUMP_IF_EQUAL, 0, len(calls) + 1, machine), (_LOAD, 0, 0, 0)]
    steps += [(_JUMP_IF_EQUAL, len(calls) - row, 0, call) for row, call in enumerate(calls)]
    steps += [(_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))

    libc, word = ctypes.CDLL(None), ctypes.c_long
    libc.prctl(_NO_NEW_PRIVILEGES, *map(word, (1, 0, 0, 0)))
    flags = _NEW_LISTENER | _KEEP_SPECULATION
    listener = libc.syscall(*map(word, (seccomp, _SET_FILTER, flags)), program)
    return listener if listener >= 0 else None


def watch(listener: int, observer: Observer) -> None:
    """Until the watched processes have ended, or the observer has had enough."""
    poller = select.poll()
    poller.register(listener, select.POLLIN)
    try:
        while observer.watching:
            for _, events in poller.poll(_PAUSE):
                if not events & select.POLLIN:
                    return
                with suppress(FileNotFoundError, InterruptedError):  # the caller has been killed
                    _pass_on(listener, observer)
    finally:
        os.close(listener)


def _pass_on(listener: int, observer: Observer) -> None:
    fcntl.ioctl(listener, _RECEIVE, notice := bytearray(_NOTICE.size))
    number, thread, _, call, _, _, *arguments = _NOTICE.unpack(notice)
    try:
        _tell(observer, thread, _MACHINES[platform.machine()][2][call], arguments)
    except PermissionError:
        observer.missed()
    except (OSError, OverflowError, struct.error):
        pass  # a bad argument, which the call itself will refuse
    finally:
        fcntl.ioctl(listener, _SEND, struct.pack("QqiI", number, 0, 0, _CONTINUE))


def _tell(observer: Observer, thread: int, call: str, arguments: list[int]) -> None:
    folder, address, flags = [_CURRENT_FOLDER, *arguments[:2]] if call == "open" else arguments[:3]
    with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:  # noqa: PTH123
        pointed_to = os.pread(memory.fileno(), _LONGEST_PATH, address)
        if call == "openat2":
            (flags,) = struct.unpack("Q", os.pread(memory.fileno(), 8, flags))

    if call == "connect":
        if struct.unpack_from("H", pointed_to)[0] in (socket.AF_INET, socket.AF_INET6):
            observer.connected()
        return
    path = os.fsdecode(pointed_to.partition(b"\0")[0])
    if not path.startswith("/"):
        folder = ctypes.c_int(folder).value
        link = "cwd" if folder == _CURRENT_FOLDER else f"fd/{folder}"
        path = f"{os.readlink(f'/proc/{thread}/{link}')}/{path}"  # noqa: PTH115
    observer.opened(path, flags)
