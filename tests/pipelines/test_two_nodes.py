"""Jobs on a real cluster of two nodes. The script's namespaces need a process of their own."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import two_nodes
from s3_server import WEED


@pytest.mark.long
@pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("ip") or not WEED.exists(),
    reason="needs root, iproute2 and SeaweedFS",
)
def test_a_job_outlives_lost_nodes_and_storage_and_matches_one_machine():
    found = json.loads(subprocess.check_output([sys.executable, two_nodes.__file__]))

    assert (found["job"], found["a job after stop"]) == ("succeeded", "stopped")
    assert found["a node was killed in"] == ["episodes", "shards", "sys1", "run"]
    assert all(found["same digest as one machine"].values())
    assert len(found["metrics"]) == 3
    assert found["exit status"] == {
        "wrong token": 2,
        "plain ray job submit": 0,
        "local path": 2,
        "no GPU": 2,
        "doctor": 0,
    }
