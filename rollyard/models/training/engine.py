"""DeepSpeed's engine for one network, with a state that is the same for any worker count."""

import math
from collections.abc import Mapping

import deepspeed
import numpy as np
import torch
from deepspeed import utils
from torch import Tensor, distributed

from rollyard.models.config import TrainerConfig
from rollyard.models.training.flattened import Flattened
from rollyard.models.training.learner import MicroBatch, Term
from rollyard.models.training.muon import Muon

WEIGHTS, _MOMENTS = "weights", ("exp_avg", "exp_avg_sq")


class Engine:
    def __init__(self, flat: Flattened, config: TrainerConfig, workers: int) -> None:
        self._weights, self._passes = flat.weights, config.accumulation
        # torch's AdamW, because DeepSpeed's own needs a compiler on every worker.
        self._adam = torch.optim.AdamW(
            flat.parameters(), config.learning_rate, (0.9, 0.98), weight_decay=config.weight_decay
        )
        self._adam.register_step_pre_hook(_clip)
        if config.optimiser == "muon":
            Muon(self._adam, flat.matrices())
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
        self._engine.step()
        return terms

    def weights(self) -> Tensor:
        """Whole and in fp32. Every worker must call this, as also `state`."""
        return utils.safe_get_full_fp32_param(self._weights).cpu()

    def state(self) -> dict[str, np.ndarray]:
        moments = {
            name: utils.safe_get_full_optimizer_state(self._weights, name).cpu().numpy()
            for name in _MOMENTS
        }
        return {WEIGHTS: self.weights().numpy(), **moments}

    def restore(self, state: Mapping[str, np.ndarray], steps: int) -> None:
        def load(name: str) -> Tensor:
            return torch.from_numpy(state[name]).to(self._weights.device)

        # A step at a rate of zero hands the weights to the network, and makes AdamW's state.
        utils.safe_set_full_fp32_param(self._weights, load(WEIGHTS))
        for _ in range(self._passes):
            self.learn(None, 0.0)

        for name in _MOMENTS:
            utils.safe_set_full_optimizer_state(self._weights, load(name), name)
        for each in self._adam.state.values():
            each["step"].fill_(steps)


def _clip(optimiser: torch.optim.Optimizer, *_: object) -> None:
    """To a norm of 1 over all workers' shards. DeepSpeed's own clipping waits for the GPU."""
    (shard,) = optimiser.param_groups[0]["params"]
    distributed.all_reduce(square := torch.linalg.vector_norm(shard.grad).square())
    shard.grad.div_(square.sqrt().clamp(min=1))
