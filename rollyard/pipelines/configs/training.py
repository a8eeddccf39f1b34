"""The configs of `train` and `probe`."""

from typing import Annotated, Literal

from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
)

from rollyard.models.config import ModelConfigs, ModelKind, TrainerConfig
from rollyard.pipelines import presets
from rollyard.pipelines.configs.base import OneOrMany, RayConfig, WithPreset
from rollyard.platform.config import Config
from rollyard.platform.contracts.case import Split
from rollyard.platform.policies.serving_config import Device
from rollyard.platform.store.location import Location


class TrainConfig(RayConfig, WithPreset, TrainerConfig):
    """Train a model with DeepSpeed workers under Ray Train."""

    PRESETS = presets.TRAIN

    model: ModelKind
    shards: Annotated[tuple[Location, ...], OneOrMany] = Field(min_length=1)
    """Outputs of build. For world and judge, their cameras may differ."""
    out: Location
    """The checkpoint to write."""
    preset: str = "cpu"
    """Defaults for the other settings, joined by commas; later ones win. A size: debug, cpu or gpu.
    For sys1, a backbone: smolvlm, qwen3.5-4b or qwen3.5-9b; the second stage: lora; an arm: T, T+G,
    T+B+G, O or N; a geometry: G0, G1 or G2. For world, a backbone: wan or minimax-h3, with lora or
    without, or after gpu, guided; a stage: bidirectional, causal, adapt or distil."""
    init: Annotated[Literal["reference"] | Location | None, Field(union_mode="left_to_right")] = (
        None
    )
    """A checkpoint to continue from, or reference. Its sizes and scales are kept."""
    device: Device = "cpu"
    gpu_share: float = Field(1.0, gt=0, le=1)
    """Of a GPU that each worker takes, so that several trainings can run side by side."""
    keep_checkpoints: PositiveInt = 2
    """The latest so many stay until the training ends."""
    dry_run: bool = False
    """Only estimate the memory of each GPU, and refuse settings that would not fit."""
    gpu_memory_gb: PositiveFloat = 80
    """What a dry run takes one GPU to have."""
    models: ModelConfigs = ModelConfigs()


class ProbeConfig(Config):
    """Ask Sys1 checkpoints the held-out B and G questions of a shard set."""

    shards: Location
    """The output of build."""
    checkpoint: Annotated[tuple[str, ...], OneOrMany] = Field(("reference",), min_length=1)
    """Folders from `train sys1`, or reference."""
    split: Split = "test"
    questions: PositiveInt = 500
    """The most of each kind."""
    seed: int = 0
    device: Device = "cpu"
