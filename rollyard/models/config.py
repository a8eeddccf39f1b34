"""Model and optimiser settings. Reading them loads no torch."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from rollyard.models.sys1.config import Sys1Config
from rollyard.models.world.config import WorldConfig
from rollyard.platform.core.config import Config

type ModelKind = Literal["sys1", "world", "judge"]


class JudgeSize(Config):
    width: int = Field(64, ge=8, multiple_of=8)
    channels: int = Field(16, ge=8, multiple_of=8)
    grounded: bool = Field(False, exclude_if=lambda grounded: not grounded)
    """It finds the colours that its words name, and is deeper. A new training is unless told
    otherwise. A card that does not say so is of a judge that is not."""


class ModelConfigs(Config):
    sys1: Sys1Config = Sys1Config()
    world: WorldConfig = WorldConfig()
    judge: JudgeSize = JudgeSize()


class TrainerConfig(Config):
    seed: int = 0
    steps: PositiveInt = 300
    time_limit: PositiveFloat | None = None
    """Seconds, with loading. The learning rate falls with whichever runs out first, this or the
    steps. The result then depends on the machine's speed."""
    batch: PositiveInt = 32
    """Examples in a step, over all workers."""
    learning_rate: PositiveFloat = 1e-3
    warmup_steps: NonNegativeInt = 20
    weight_decay: NonNegativeFloat = 0.01
    optimiser: Literal["adamw", "muon"] = "adamw"
    """With muon, the layers' matrices take orthogonalised steps, and AdamW moves the rest."""
    precision: Literal["fp32", "bf16"] = "fp32"
    zero_stage: int = Field(1, ge=1, le=3)
    """Workers share the optimiser; with 2, the gradients too; with 3, the weights too."""
    accumulation: PositiveInt = 1
    """Passes that each worker takes for its share of a batch. More need less memory."""
    activation_checkpointing: bool = False
    """Run the backbone again in the backward pass, in place of keeping its activations."""
    cuda_graphs: bool = True
    """On a GPU, record a compact model's pass once and replay it. It changes only the speed."""
    compile: bool = False
    """Fuse a compact world model's kernels. It takes a minute or two, and needs a C++ compiler."""
    checkpoint_every: PositiveInt = 500
    """Steps between the checkpoints that an interrupted training goes on from."""
    validate_every: PositiveInt = 500
    """Steps between measurements on the dev split, if the shards have one."""
    loaders: int = Field(0, ge=0, le=256)
    """Processes that prepare batches for each worker. They change nothing but the speed."""
    memory_gb: PositiveFloat = 3.0
    """Frames that each worker keeps in memory. A larger set is read one window at a time."""
