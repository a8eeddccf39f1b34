"""Sys1's settings. Reading them loads no torch."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from rollyard.platform.core.config import Config

COMPACT = "compact"


class Learning(Config):
    """What is trained, and on which losses. These may change when training continues."""

    stage: Literal["frozen", "lora"] = "frozen"
    """Of a pretrained backbone. The compact one is always trained whole."""
    action_weight: NonNegativeFloat = 1.0
    control_weight: NonNegativeFloat = 0.3
    """Of the phase and status choices, within the action loss."""
    bridge_weight: NonNegativeFloat = 0.3
    """Of the B questions."""
    pointing_weight: NonNegativeFloat = 0.3
    """Of where each object is in each view, and how to grasp it."""
    general_weight: NonNegativeFloat = 0.1
    general_share: float = Field(0.0625, ge=0, lt=1)
    """Of each batch that is G questions."""
    anchor_weight: NonNegativeFloat = 0.0
    anchor: Literal["init", "native"] = "init"
    """Whose answers to stay near: the --init checkpoint's, or the backbone's own."""
    stop_path_gradients: bool = False
    """Keep the trajectory loss out of the backbone."""
    stop_vision_gradients: bool = False
    """Keep every loss out of the compact backbone's convolutions. New words are then learned
    faster. Weight decay still applies to them. It is not taken over from --init."""
    history_dropout: float = Field(0.5, ge=0, le=1)
    """Of examples shown without history, so that the model cannot just continue its last move."""
    mirror_share: float = Field(0.0, ge=0, le=1)
    """Of one arm's examples in Rollyard's scenes that are shown mirrored, under G0."""
    feature_cache_gb: NonNegativeFloat = 4.0
    """For what the frozen parts of a pretrained backbone have already read."""


class Sys1Config(Config):
    backbone: str = Field(COMPACT, min_length=1)
    """compact, or the Hugging Face name or folder of a SmolVLM or Qwen3.5 model."""
    backbone_image_size: int = Field(512, ge=64, le=1024, multiple_of=64)
    """What a pretrained backbone's images are resized to."""
    detector: str = ""
    """The Hugging Face name or folder of a SigLIP, which tells the compact backbone which objects
    fit the names in an instruction."""
    mentions: bool = False
    """The compact backbone points at every name in the instruction, and chooses its target among
    them. It is for instructions that name several objects."""
    interface: Literal["typed", "native"] = "typed"
    """With native, the untrained backbone answers in text."""
    budget: int = Field(4096, ge=16, le=65536)
    """Tokens of context."""
    geometry: Literal["G0", "G1", "G2"] = "G0"
    privileged: bool = False
    """The model is given the objects' true state, so it runs in the simulator alone."""

    width: int = Field(256, ge=32, multiple_of=32)
    heads: PositiveInt = 8
    decoder_layers: PositiveInt = 2
    modes: Literal[1, 3] = 1
    """Whole paths to choose from."""
    readout: Literal["regression", "binned"] = "regression"

    actions_per_round: PositiveInt = 8
    """Of a robot's own actions, how many of each predicted chunk are run before it looks again."""
    layers: PositiveInt = 2
    """Of the compact backbone."""
    channels: int = Field(32, ge=4, multiple_of=4)
    """Of the compact backbone's first convolution."""

    learning: Learning = Learning()

    @property
    def is_compact(self) -> bool:
        return self.backbone == COMPACT

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.width % (8 * self.heads):
            raise ValueError("`width` must be a multiple of 8 × `heads`")

        if self.is_compact and self.interface == "native":
            raise ValueError("compact has no native interface; choose a pretrained `backbone`")
        if (self.detector or self.mentions) and not self.is_compact:
            raise ValueError("a `detector` and `mentions` serve the compact backbone alone")
        if self.interface == "native" and (self.privileged or self.geometry != "G0"):
            raise ValueError("the native interface takes neither true state nor calibration")
        return self
