"""A CUDA graph replays kernels alone. The meta device stands in for the GPU, and has no values."""

import numpy as np
import pytest
import torch
from networks import checkpoint, prepared
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rollyard.models.training import cuda_graphs
from rollyard.models.training.learner import map_arrays, tensors_of
from rollyard.models.world.context import Rollout
from rollyard.models.world.imagination import Imagination

PARTS = {"channels": 8, "memory": 1, "rigid": [[20, 20, 20]]}  # the fingers' colour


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
        ("sys1", {"mentions": True}),
        ("world", {"learning": {"robust_error": True, "chunks": 1}}),
        ("world", {"channels": 8, "learning": {"chunks": 1}}),
        ("world", {**PARTS, "learning": {"chunks": 2, "hue_weight": 1, "judges_own": True}}),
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


class Traced:
    """As a graph does, it repeats the first call's operations, and runs none of its Python."""

    def __init__(self, function):
        self.function, self.traces = function, {}

    def __call__(self, argument):
        given = tensors_of(argument)
        if (shapes := tuple(each.shape for each in given)) not in self.traces:

            def flat(*tensors):
                return tensors_of(self.function(refilled(argument, tensors)))

            own = map_arrays(argument, torch.clone)
            self.traces[shapes] = own, self.function(own), make_fx(flat)(*tensors_of(own))
        own, result, trace = self.traces[shapes]
        inputs = [place.copy_(x) for place, x in zip(tensors_of(own), given, strict=True)]
        return refilled(result, map(torch.clone, trace(*inputs)))


def refilled(like, tensors):
    tensors = iter(tensors)
    return map_arrays(like, lambda _: next(tensors))


def shrinking_batch(imagination, episodes):
    """Rollouts with words of their own, which pause and end at different times."""
    rollouts = [
        Rollout(each.info.case, f"Scene {index}", [each.observation(0)])
        for index, each in enumerate(episodes[:4])
    ]
    for counts in [(4, 4, 4, 4), (4, 0, 4, 4), (0, 4, 2, 4), (0, 4, 0, 0), (0, 0, 4, 0)]:
        plans = [
            [episode.executed.at(len(rollout.seen) + k) for k in range(count)]
            for episode, rollout, count in zip(episodes[:4], rollouts, counts, strict=True)
        ]
        imagination.advance(rollouts, plans)
    seen = [x for each in rollouts for x in each.seen]
    return np.array([x.views["wrist"] for x in seen], float), np.array([x.state.knot for x in seen])


@pytest.mark.parametrize(
    "settings",
    [{"sampling_steps": 2, "context": 2}, {"channels": 8}, PARTS, {"guided": True}],
    ids=str,
)
def test_sampling_can_be_replayed_from_a_few_graphs(
    shards, episodes, settings, tmp_path, monkeypatch
):
    card, learner, _ = prepared("world", shards, **settings)
    imagination = Imagination(checkpoint(card, learner, tmp_path))
    imagination._network.requires_grad_(False)
    video, states = shrinking_batch(imagination, episodes)

    monkeypatch.setattr(cuda_graphs, "Recorded", Traced)
    imagination.graphs.enabled = True
    replayed_video, replayed_states = shrinking_batch(imagination, episodes)
    assert np.abs(replayed_video - video).max() <= 2
    np.testing.assert_allclose(replayed_states, states, atol=1e-4)

    recorded = imagination.graphs._recorded.values()
    sizes = [{shapes[0][0] for shapes in each.traces} for each in recorded]
    assert len(sizes) == 2 and set.union(*sizes) <= {1, 2, 4}

    imagination._network.to("meta")
    for each in recorded:
        argument, _, _ = next(iter(each.traces.values()))
        argument = map_arrays(argument, lambda x: x.to("meta"))
        with torch.inference_mode():
            each.function(argument)
            with WorkOnTheHost() as watch:
                each.function(argument)
        assert watch.found == []
