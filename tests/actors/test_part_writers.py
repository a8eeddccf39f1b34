"""How many workers a job gets, on a Ray that is told of GPUs which it does not have."""

import os
from collections import Counter
from dataclasses import dataclass

import pytest
import ray

from rollyard.actors import session
from rollyard.actors.part_writers import write_parts
from rollyard.platform.storage.part import Contents


@pytest.mark.slow
def test_a_large_model_has_one_copy_on_each_gpu(tmp_path, monkeypatch):
    @dataclass
    class Job:
        backend = "osmesa"

        def start(self):
            return self

        def produce(self, units):
            return Contents({}, {}, [], Counter([f"{os.getpid()} {ray.get_gpu_ids()[0]}"]))

    init = session._init
    monkeypatch.setattr(session, "_init", lambda *a, **k: init(*a, **k, num_gpus=2, num_cpus=4))
    work, commits = [range(each, each + 1) for each in range(8)], []
    with session.ray_session(None):
        write_parts(Job(), tmp_path, work, 4, commits.append, needs_gpu=True, is_large=True)
    copies = {name for each in commits for name in each.counts}
    assert sorted(name.split()[1] for name in copies) == ["0", "1"]
