"""DeepSpeed's engine for one network, with a state that is the same for any worker count."""

import math
from collections.abc import Callable

import deepspeed
import numpy as np
import torch
from deepspeed import utils
from torch import Tensor, distributed

from rollyard.models.config import TrainerConfig
from rollyard.models.training.flattened import Flattened
from rollyard.models.training.learner import MicroBatch, Term
from rollyard.models.training.muon import optimiser_of
from rollyard.models.training.sharding.exchange import own_slice
from rollyard.models.training.sharding.optimiser import MOMENTS, WEIGHTS, SliceOptimiser


class Engine:
    def __init__(self, flat: Flattened, config: TrainerConfig, workers: int) -> None:
        self._flat, self._weights, self._passes = flat, flat.weights, config.accumulation
        self._adam = optimiser_of([flat.weights], [flat.places()], config)
        self._adam.register_step_pre_hook(self._clip)
        self._slices = None
        if flat.sharded and flat.sharded.trained:
            self._slices = SliceOptimiser(flat.sharded.trained, flat.layers, config)
        # The default buckets take gigabytes, whatever the size of the model.
        bucket = min(flat.weights.numel() + 1024, 200_000_000) // 2 * 2
        # On CPUs it would compile for minutes an operator that only inference uses. No setting
        # turns that off, but this table of what it may compile is read for nothing else.
        deepspeed.ops.__compatible_ops__ = {}
        deepspeed.init_distributed(distributed.get_backend())
        self._engine = deepspeed.initialize(
            model=flat,
            optimizer=self._adam,
            config={
                "train_micro_batch_size_per_gpu": math.ceil(config.batch / workers / self._passes),
                "gradient_accumulation_steps": self._passes,
                "gradient_clipping": 0.0,
                "timers": {"throughput": {"enabled": False}},  # it waits for the GPU twice a pass
                # That check waits for the GPU too, and the trainer has its own guard.
                "bf16": {"enabled": config.precision == "bf16", "check_grad_overflow": False},
                "zero_optimization": {
                    "stage": config.zero_stage,
                    "compute_grad_norm": config.zero_stage == 3,  # which cannot go without
                    "reduce_bucket_size": bucket,
                    "allgather_bucket_size": bucket,
                    "stage3_param_persistence_threshold": 0,
                },
            },
        )[0]

    def terms(self, micro: MicroBatch) -> dict[str, Term]:
        return self._engine(micro)[1]

    def learn(self, micro: MicroBatch | None, rate: float) -> dict[str, Term]:
        """The weights move once `accumulation` batches are in, by the mean over the workers."""
        loss, terms = self._engine(micro)
        self._adam.param_groups[0]["lr"] = rate
        self._engine.backward(loss)
        is_last = self._engine.is_gradient_accumulation_boundary()
        self._engine.step()
        if self._slices and is_last:
            self._slices.step(rate)
        return terms

    def weights(self) -> dict[str, Tensor]:
        """By name, in the training's precision. Every worker must call this, as also `state`, and
        only the first is given a sharded backbone's."""
        dtype, first = self._weights.dtype, distributed.get_rank() == 0
        sliced = self._slices.whole(WEIGHTS) if self._slices else ()
        own = {name: each.to("cpu", dtype) for name, each in sliced if first}
        return self._flat.pieces(self._whole(WEIGHTS).to(dtype)) | own

    def state(self) -> dict[str, np.ndarray]:
        """Laid out as if every trained tensor were in the flat one."""
        state, first = {}, distributed.get_rank() == 0
        for kind in (WEIGHTS, *MOMENTS):
            parts = self._flat.split(self._whole(kind))
            sliced = self._slices.whole(kind) if self._slices else ()
            parts |= {name: each.cpu() for name, each in sliced if first}
            ordered = [parts[name].flatten() for name in self._flat.shapes if name in parts]
            state[kind] = torch.cat(ordered).numpy()
        return state

    def restore(self, read: Callable[[str], np.ndarray], steps: int) -> None:
        def load(kind: str) -> tuple[Tensor, dict[str, Tensor]]:
            shapes = self._flat.shapes
            pieces = torch.from_numpy(read(kind)).split([each.numel() for each in shapes.values()])
            parts = dict(zip(shapes, pieces, strict=True))
            return torch.cat([parts[x] for x in self._flat.sizes]).to(self._weights.device), parts

        for kind in (WEIGHTS, *MOMENTS):
            flat, parts = load(kind)
            self._set(kind, flat)
            if kind == WEIGHTS:
                # A step at a rate of zero hands them to the network, and makes AdamW's state.
                for _ in range(self._passes):
                    self.learn(None, 0.0)
            if self._slices:
                self._slices.restore(kind, parts, steps)
        for each in self._adam.state.values():
            each["step"].fill_(steps)

    def _set(self, kind: str, whole: Tensor) -> None:
        """At stage 3, DeepSpeed takes a whole tensor only if the workers' shares are equal."""
        is_sliced = self._engine.zero_optimization_stage() == 3
        if kind == WEIGHTS and is_sliced:
            utils.safe_set_local_fp32_param(self._weights, own_slice(whole))
        elif kind == WEIGHTS:
            utils.safe_set_full_fp32_param(self._weights, whole)
        elif is_sliced:
            utils.safe_set_local_optimizer_state(self._weights, own_slice(whole), kind)
        else:
            utils.safe_set_full_optimizer_state(self._weights, whole, kind)

    def _whole(self, kind: str) -> Tensor:
        if kind == WEIGHTS:
            return utils.safe_get_full_fp32_param(self._weights).cpu()
        return utils.safe_get_full_optimizer_state(self._weights, kind).cpu()

    def _clip(self, *_: object) -> None:
        """To a norm of 1 over all workers' shards. DeepSpeed's own clipping waits for the GPU."""
        sliced = self._slices.gradients if self._slices else []
        for each in sliced:  # DeepSpeed takes the mean over the passes too
            each.div_(distributed.get_world_size() * self._passes)

        gradients = [self._adam.param_groups[0]["params"][0].grad, *sliced]
        norms = torch.stack([torch.linalg.vector_norm(each) for each in gradients])
        distributed.all_reduce(square := norms.square().sum())
        for each in gradients:
            each.div_(square.sqrt().clamp(min=1))
