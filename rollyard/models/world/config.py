"""The world model's settings. Reading them loads no torch."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from rollyard.platform.core.config import Config

_Level = Annotated[int, Field(ge=0, le=255)]
type Colour = tuple[_Level, _Level, _Level]

_RESNET = "microsoft/resnet-18"
_OF_PIXELS = ("hue_weight", "rare_weight", "perceptual_weight", "judges_own", "judge_steers")


class WorldLearning(Config):
    """What may change from one stage of training to the next."""

    stage: Literal["bidirectional", "causal", "distil"] = "causal"
    chunks: PositiveInt = 3
    """Chunks of four frames that one example predicts."""
    state_weight: NonNegativeFloat = 2.0
    failure_share: float | None = Field(None, ge=0, le=1)
    """Of the examples. By default, whatever share the shards have."""
    own_share: float = Field(0.5, ge=0, le=1)
    """Of examples that go on from their own predictions, or in distillation from the teacher's."""
    context_noise: NonNegativeFloat = 0.05
    """The most noise added to clean chunks, to teach recovery from its own errors."""
    robust_error: bool = False
    """Large errors count in proportion, and not squared. One step then gives the likelier of two
    futures, in place of their blend."""
    hue_weight: float = Field(0.0, ge=0, exclude_if=lambda weight: not weight)
    """Of errors in hue, beside those of each pixel's levels. A small coloured object then counts
    for more against a large grey arm."""
    rare_weight: float = Field(0.0, ge=0, exclude_if=lambda weight: not weight)
    """Added to the weight of pixels whose hue is rare in their view. Otherwise it costs almost
    nothing to leave out a small object."""
    judges_own: bool = Field(False, exclude_if=lambda judges: not judges)
    """The judge also learns from the model's own frames, with the true frames' verdicts."""
    judge_steers: bool = Field(False, exclude_if=lambda steers: not steers)
    """As `judges_own`, and the video learns from the verdicts too. The few pixels that decide one
    then count for more."""
    perceptual_weight: float = Field(0.0, ge=0, exclude_if=lambda weight: not weight)
    """Of errors in a pretrained ResNet's early features, which a blur does not lessen."""
    perceptual_network: str = Field(_RESNET, exclude_if=lambda name: name == _RESNET)
    """That ResNet's Hugging Face name or folder. Only training reads it."""
    aligned_denoising: bool = True
    """Whether video and state are always equally far along their schedules."""
    teacher_steps: PositiveInt = 8
    """Of the sampler that distillation imitates, rounded up to a multiple of the student's."""

    @property
    def judges_drawn(self) -> bool:
        return self.judges_own or self.judge_steers


class WorldConfig(Config):
    backbone: Literal["compact", "wan", "minimax-h3"] = "compact"
    weights: str = ""
    """A pretrained backbone's Hugging Face name or folder, in diffusers' layout."""
    tuning: Literal["full", "lora"] = "full"
    lora_rank: PositiveInt = 32

    width: int = Field(128, ge=32, multiple_of=32)
    heads: PositiveInt = 4
    layers: PositiveInt = 2
    patch: Literal[4, 8, 16] = 16
    """Pixels along the side of a compact token."""
    channels: int = Field(0, ge=0, multiple_of=8, exclude_if=lambda channels: not channels)
    """Of the convolutions that draw a compact model's frames. With 0, linear layers draw them."""
    memory: int = Field(0, ge=0, le=4, exclude_if=lambda memory: not memory)
    """Earlier frames that those convolutions may copy from: 2, 4, 8 and 16 chunks back."""
    rigid: tuple[Colour, ...] = Field((), exclude_if=lambda rigid: not rigid)
    """For a flat scene: the red, green and blue of each thing that only slides and turns."""
    guided: bool = Field(False, exclude_if=lambda guided: not guided)
    """Use the cameras' calibration to carry earlier frames into each new view."""

    context: PositiveInt = 1
    """Past chunks that it reads, beside the episode's first frame."""
    views: Literal["encoding", "time", "tiling"] = "encoding"
    """Views on a rotary axis of their own, one after another in time, or in one wide picture."""
    actions: Literal["adaln", "tokens"] = "adaln"
    controls: Literal["velocity", "absolute"] = "velocity"
    action_gap: bool = Field(False, exclude_if=lambda gap: not gap)
    """Also read an imported robot's action less its state, where the two have one size. A new
    training does unless told otherwise. A card that does not say so is of a model that does not."""
    video_shift: PositiveFloat = 8.0
    """Above 1, the video's schedule stays longer near pure noise."""
    state_shift: PositiveFloat = 3.0
    sampling_steps: PositiveInt = 1
    """One gives the expected future. More choose among futures, once it is trained well."""

    learning: WorldLearning = WorldLearning()

    @property
    def memory_ages(self) -> list[int]:
        """In chunks before the last frame."""
        return [2 ** (1 + each) for each in range(self.memory)]

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        if self.width % (16 * self.heads):
            raise ValueError("`width` must be a multiple of 16 × `heads`")
        if self.backbone == "compact" and self.weights:
            raise ValueError("`weights` need the `backbone` wan or minimax-h3")
        if self.guided and self.backbone != "compact":
            raise ValueError("a `guided` model needs the compact `backbone`")
        if self.channels and (self.guided or self.backbone != "compact"):
            raise ValueError("`channels` are for the compact `backbone` when it is not `guided`")
        for name in _OF_PIXELS:
            if getattr(self.learning, name) and self.backbone != "compact":
                raise ValueError(f"`{name}` needs the compact `backbone`")
        if self.learning.judges_drawn and self.views == "tiling":
            raise ValueError("`judges_own` and `judge_steers` need `views` that are not tiled")
        if (self.memory or self.rigid) and (not self.channels or self.views == "tiling"):
            raise ValueError("`memory` and `rigid` need `channels`, and `views` that are not tiled")
        if self.backbone != "compact" and not self.weights:
            raise ValueError(f"give `weights`, the name or folder of a {self.backbone} model")
        return self
