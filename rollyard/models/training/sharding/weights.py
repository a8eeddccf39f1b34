"""Stand-ins for a backbone's matrices, which are whole only during one operation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from rollyard.models.training.sharding.exchange import Exchange, Matrix, own_slice


class Sharded(Tensor):
    """A matrix, or a view of one. Autograd keeps this for the backward pass, and not its values."""

    matrix: Matrix
    views: tuple[Callable[[Tensor], Tensor], ...]

    def __new__(cls, matrix: Matrix, views: tuple = ()) -> "Sharded":
        like = _viewed(torch.empty(matrix.shape, device="meta"), views)
        made: Any = Tensor._make_wrapper_subclass(
            cls,
            like.shape,
            like.stride(),
            like.storage_offset(),
            dtype=matrix.own.dtype,
            device=matrix.own.device,
        )
        made.matrix, made.views = matrix, views
        return made

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        first, *rest = args
        kwargs = kwargs or {}
        if isinstance(first, Sharded):
            matrix = first.matrix
            if func is torch.ops.aten.detach.default:
                return cls(matrix, first.views)
            if func.is_view and func._schema.returns[0].type == torch.TensorType.get():
                return cls(matrix, (*first.views, lambda whole: func(whole, *rest, **kwargs)))
            if func is torch.ops.aten.clone.default and not first.views:
                return cls(Matrix(matrix.exchange, matrix.own.clone(), matrix.shape))
        args, kwargs = tree_map_only(Sharded, Sharded._values, (args, kwargs))
        return func(*args, **kwargs)

    def _values(self) -> Tensor:
        return _viewed(self.matrix.exchange.whole(self.matrix), self.views)


class _Use(torch.autograd.Function):
    """One use of a trained matrix. Its gradient goes to the slices at once, where autograd would
    keep it whole until the last use."""

    @staticmethod
    def forward(context: Any, handle: Tensor, matrix: Matrix) -> Tensor:
        context.matrix = matrix
        return Sharded(matrix)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        context.matrix.exchange.add_gradient(context.matrix, gradients[0])
        return gradients[0].new_zeros((), dtype=torch.float32), None


class ShardedBackbone:
    """Moves a network to its device and precision, with this worker's slices for the matrices."""

    def __init__(self, network: nn.Module, device: str, dtype: torch.dtype) -> None:
        self.exchange = Exchange()
        self.trained: dict[str, Matrix] = {}
        self.handle = torch.zeros((), device=device, requires_grad=True)  # of the trained ones

        # The network decides each tensor's precision, and does so here on empty ones.
        matrices = backbone_matrices(network)
        stored = {name: each.data for name, each in matrices.items()}
        for each in matrices.values():
            each.data = each.new_empty(0)
        network.to(device, dtype)

        stand_ins: dict[int, Tensor] = {}
        for name, weights in matrices.items():
            whole = stored.pop(name)
            if weights.requires_grad and weights.dtype != dtype:
                weights.data = whole.to(weights)  # a few small ones, which `Flattened` keeps exact
                continue
            matrix = Matrix(self.exchange, own_slice(whole).to(weights), whole.shape)
            stand_ins[id(weights)] = Sharded(matrix)
            if weights.requires_grad:
                matrix.gradient = torch.zeros_like(matrix.own, dtype=torch.float32)
                self.trained[name], stand_ins[id(weights)] = matrix, _Use.apply(self.handle, matrix)

        for module in network.modules():
            own = {k: stand_ins[id(v)] for k, v in module._parameters.items() if id(v) in stand_ins}
            module._parameters.update(own)  # type: ignore[arg-type]
            if trained := [name for name, each in own.items() if each.requires_grad]:
                module.register_forward_pre_hook(partial(self._use, trained))

    def _use(self, names: list[str], module: Any, _: object) -> None:
        for name in names if torch.is_grad_enabled() else ():
            module._parameters[name] = _Use.apply(self.handle, module._parameters[name].matrix)


def backbone_matrices(network: nn.Module) -> dict[str, nn.Parameter]:
    """Of its models from transformers and diffusers. Vectors and LoRA's matrices are small."""
    models = (each for each in network.modules() if hasattr(each, "from_pretrained"))
    pretrained = {id(weights) for each in models for weights in each.parameters()}
    return {
        name: each
        for name, each in network.named_parameters()
        if id(each) in pretrained and ".lora_" not in name and each.ndim > 1
        if 1 < len(each) < each.numel()
    }


def _viewed(whole: Tensor, views: tuple[Callable[[Tensor], Tensor], ...]) -> Tensor:
    for view in views:
        whole = view(whole)
    return whole
