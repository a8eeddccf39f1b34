import os
import subprocess
import sys

import numpy as np
import psutil
import pytest

from rollyard.platform.formats.files import video


def may_run_in_real_time():
    code = "import os; os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))"
    return subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


@pytest.mark.parametrize("codec", ["h264", "av1"])
def test_encoding_puts_no_thread_at_real_time_priority(codec, tmp_path):
    if not may_run_in_real_time():
        pytest.skip("only a privileged user's threads can be raised")

    def policies():
        return {os.sched_getscheduler(each.id) for each in psutil.Process().threads()}

    with video.encoder(tmp_path / "film.mp4", codec, 10, (64, 80)) as encoder:
        encoder.add(np.zeros((20, 64, 80, 3), np.uint8))
        during = policies()
    assert not (during | policies()) & {os.SCHED_FIFO, os.SCHED_RR}
