import json
import os
from pathlib import Path

import pytest
import ray

from rollyard.actors import train_workers
from rollyard.actors.session import ray_session


@pytest.mark.slow
def test_each_rank_trains_on_a_gpu_of_its_own_whatever_its_share(tmp_path, monkeypatch):
    def note_the_device(*_):
        import torch

        visible = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
        found = {"used": visible[torch.cuda.current_device()], "given": str(ray.get_gpu_ids()[0])}
        (tmp_path / f"{torch.distributed.get_rank()}.json").write_text(json.dumps(found))

    monkeypatch.setattr(train_workers, "_train", note_the_device)
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"GPU": 2}')
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,3")
    monkeypatch.setenv("RAY_TRAIN_CALLBACKS", "pretend_gpus.Pretence")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    with ray_session(None):
        assert train_workers._attempt(None, workers=2, gpu=0.25, mailbox=None) is None

    ranks = [json.loads(each.read_text()) for each in tmp_path.glob("*.json")]
    assert sorted(each["used"] for each in ranks) == ["3", "5"]
    assert all(each["used"] == each["given"] for each in ranks)
