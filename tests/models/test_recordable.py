"""A CUDA graph replays kernels alone. The meta device stands in for the GPU, and has no values."""

import pytest
import torch
from networks import prepared
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rollyard.models.training.learner import map_arrays


class WorkOnTheHost(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        tensors = [x for x in tree_leaves((args, kwargs, result)) if isinstance(x, torch.Tensor)]
        if any(not each.is_meta and each.dim() for each in tensors):
            self.found.append(func)
        return result


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("sys1", {"geometry": "G2", "privileged": True, "modes": 3, "readout": "binned"}),
        ("world", {"learning": {"robust_error": True, "chunks": 1}}),
        ("world", {"guided": True, "learning": {"chunks": 1}}),
    ],
)
def test_a_recordable_pass_reads_nothing_back_and_copies_nothing_in(shards, kind, settings):
    _, learner, batch = prepared(kind, shards, **settings)
    batch = map_arrays(batch(2), lambda each: each.to("meta"))
    assert learner.to("meta").train().recordable

    learner(batch)
    with WorkOnTheHost() as watch:
        sum(term.total for term in learner(batch).values()).backward()
    assert watch.found == []
