"""Takes back the real-time priority that the AV1 encoder gives itself."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import get_native_id

import psutil


@contextmanager
def priority_kept() -> Iterator[None]:
    """Afterwards, this thread and those started meanwhile are scheduled as this one was before.

    Opened by root, SVT-AV1 puts its own threads and its caller at the top of SCHED_FIFO. The caller
    stays there, its children inherit that, and any of them that is busy starves the machine.
    """
    if sys.platform != "linux":
        yield
        return

    policy, priority = os.sched_getscheduler(0), os.sched_getparam(0)
    others = _threads() - {get_native_id()}
    try:
        yield
    finally:
        for thread in _threads() - others:
            with suppress(ProcessLookupError):
                if os.sched_getscheduler(thread) == os.SCHED_FIFO:
                    os.sched_setscheduler(thread, policy, priority)


def _threads() -> set[int]:
    return {each.id for each in psutil.Process().threads()}
