"""How much memory a training takes on each GPU, found without its weights or a GPU."""

import gc
import math
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from rollyard.models.config import TrainerConfig
from rollyard.models.training.batches import Batches
from rollyard.models.training.kinds import MODELS
from rollyard.models.training.learner import Learner
from rollyard.models.training.sharding.weights import backbone_matrices
from rollyard.models.training.train_job import Cluster, Footprint, TrainJob
from rollyard.platform.core.seeding import random_stream
from rollyard.platform.records.shard import ShardSet

_EXAMPLES = 4  # that are run; a larger share is scaled from them
_A100S = 16
_RUNTIME = 1e9  # bytes, for the CUDA context, NCCL's buffers and the kernels' workspaces
_PRODUCTS = {
    getattr(torch.ops.aten, name) for name in ("mm", "addmm", "bmm", "convolution", "embedding")
}


def estimate_footprint(job: TrainJob, workers: int) -> Footprint:
    config, (build, examples) = job.config, MODELS[job.card.kind]
    sets = [*map(ShardSet, job.shards)]
    modest = config.model_copy(update={"memory_gb": 0.2, "loaders": 0})
    batches = Batches(sets, examples, job.card, modest)
    card, dtype = batches.fitted(), torch.bfloat16 if config.precision == "bf16" else torch.float32
    with torch.device("meta"):
        network = build(card).to(dtype).train()
    trained, frozen = (
        sum(each.numel() for each in network.parameters() if each.requires_grad == wanted)
        for wanted in (True, False)
    )
    sizes = [_weights_and_state(network, config, dtype, each) for each in (workers, _A100S)]

    shares = [math.ceil(config.batch / each / config.accumulation) for each in (workers, _A100S)]
    run = min(max(shares), _EXAMPLES)
    batch = batches.examples().batch(card, random_stream("footprint"), run, slice(None))
    gc.unfreeze()  # loading froze every object, and this process is the caller's own
    activations = _activations(_hollow(network), batch, config.activation_checkpointing)
    for each, share in zip(sizes, shares, strict=True):
        each |= {"activations": activations * share / run, "runtime": _RUNTIME}

    in_gb = {f"{name}_gb": round(size / 1e9, 2) for name, size in sizes[0].items()}
    on_a100s = round(sum(sizes[1].values()) / 1e9, 2)
    return Footprint(
        workers=workers,
        examples_in_a_pass=shares[0],
        trained_parameters=trained,
        frozen_parameters=frozen,
        total_gb=round(sum(in_gb.values()), 2),
        on_16_a100s=Cluster(each_gb=on_a100s, fits_40_gb=on_a100s <= 40, fits_80_gb=on_a100s <= 80),
        **in_gb,
    )


def _weights_and_state(
    network: Learner, config: TrainerConfig, dtype: torch.dtype, workers: int
) -> dict[str, float]:
    sharded = backbone_matrices(network) if config.zero_stage == 3 else {}
    rest = [each for name, each in network.named_parameters() if name not in sharded]
    flat = sum(each.numel() for each in rest if each.requires_grad)
    sliced = sum(each.numel() for each in sharded.values() if each.requires_grad) / workers
    gathered = max((each.nbytes for each in sharded.values()), default=0)

    held = sum(each.nbytes for each in rest) + sum(x.nbytes for x in sharded.values()) / workers
    own, whole = flat / workers + sliced, flat * dtype.itemsize
    return {
        "weights": held + gathered + (whole + sliced * dtype.itemsize) * network.keeps_start,
        # AdamW's weights and two moments in fp32, and as much again as two of them while it steps.
        # Muon gathers the flat tensor's whole momentum, and makes whole steps of it.
        "optimiser": 20 * own + (8 * own + 13 * flat) * (config.optimiser == "muon"),
        # The layers' own, the flat tensor's, and the sum that waits for the step. Then the slices'
        # sums, and one matrix's on its way to them.
        "gradients": 2 * whole
        + (whole if config.zero_stage == 1 else whole / workers)
        + (4 * sliced + 2 * gathered if sliced else 0),
    }


def _hollow(network: Learner) -> Learner:
    """Each tensor becomes one zero, repeated."""
    for module in network.modules():
        for name, old in [*chain(module._parameters.items(), module._buffers.items())]:
            if old is not None:
                new = torch.zeros((), dtype=old.dtype).expand(old.shape)
                is_weight = isinstance(old, nn.Parameter)
                setattr(module, name, nn.Parameter(new, old.requires_grad) if is_weight else new)
    return network


class _WithoutProducts(TorchDispatchMode):
    """They are nearly all of the work. The rest runs, since some shapes follow from values."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.overloadpacket not in _PRODUCTS:
            return func(*args, **kwargs or {})
        shapes = tree_map_only(Tensor, lambda each: each.to("meta"), args)
        return torch.zeros_like(func(*shapes, **kwargs or {}), device="cpu")


def _activations(network: Learner, batch: Any, checkpointing: bool) -> int:
    """The bytes that one forward pass keeps for its backward pass."""
    seen, kept, stretches = WeakSet[Any](), [0], [0]

    def count(tensor: Tensor) -> None:
        if (storage := tensor.untyped_storage()) not in seen:
            seen.add(storage)
            kept[0] += storage.nbytes()

    def measured(function: Callable[..., Any], *arguments: Any) -> Any:
        before, result = kept[0], function(*arguments)
        stretches.append(kept[0] - before)
        return result

    for owner, name in network.recomputable() if checkpointing else ():
        setattr(owner, name, partial(measured, getattr(owner, name)))
    with _WithoutProducts(), torch.autograd.graph.saved_tensors_hooks(count, torch.as_tensor):
        network(batch)
    return kept[0] - sum(stretches) + max(stretches)
