"""Muon's hooks on a flat tensor, against torch's optimisers on the layers themselves."""

import copy

import pytest
import torch
from torch import distributed, nn

from rollyard.models.training.flattened import Flattened
from rollyard.models.training.muon import Muon


@pytest.fixture
def one_worker(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    distributed.init_process_group("gloo", f"file://{tmp_path}/rendezvous", rank=0, world_size=1)
    yield
    distributed.destroy_process_group()


def test_matrices_step_as_in_torchs_muon_and_the_rest_as_in_adamw(one_worker):
    torch.manual_seed(0)
    layers = nn.Sequential(nn.Embedding(40, 48), nn.Linear(48, 96), nn.Linear(96, 32))
    layers.append(nn.Linear(32, 2))
    start, flat = copy.deepcopy(layers.state_dict()), Flattened(copy.deepcopy(layers))
    ours = torch.optim.AdamW([flat.weights], 0.01, (0.9, 0.98), weight_decay=0.1)
    Muon(ours, [flat.places()], torch.float32)

    rest = dict(layers.named_parameters())
    matrices = [rest.pop(name) for name in ("1.weight", "2.weight")]
    theirs = [
        torch.optim.AdamW(rest.values(), 0.01, (0.9, 0.98), weight_decay=0.1),
        torch.optim.Muon(matrices, 0.01, 0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(3):
        flat.weights.grad = torch.randn_like(flat.weights)
        for name, gradient in flat.pieces(flat.weights.grad).items():
            layers.get_parameter(name).grad = gradient.clone()
        for each in (ours, *theirs):
            each.step()

    for name, found in flat.pieces(flat.weights.detach()).items():
        wanted = layers.get_parameter(name).detach()
        # torch orthogonalises in bf16.
        allowed = 1e-4 if name in rest else 0.03
        assert (found - wanted).norm() < allowed * (wanted - start[name]).norm()
