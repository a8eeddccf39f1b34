"""How many workers a job gets, and what becomes of one that dies."""

import os
import random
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


@pytest.mark.slow
def test_a_worker_with_a_large_job_is_restarted_and_ray_has_no_complaint(tmp_path, capfd):
    @dataclass
    class Job:
        cases: bytes
        backend = "osmesa"

        def start(self):
            return self

        def produce(self, units):
            if not (died := tmp_path / "died").exists():
                died.touch()
                os._exit(1)
            return Contents({}, {}, [], Counter(cases=len(self.cases)))

    commits = []
    with session.ray_session(None):
        write_parts(Job(random.Random(0).randbytes(10**6)), tmp_path, [range(1)], 1, commits.append)
    assert commits[0].counts == {"cases": 10**6, "infrastructure.a worker was restarted": 1}
    assert "constructor arguments" not in "".join(capfd.readouterr())
