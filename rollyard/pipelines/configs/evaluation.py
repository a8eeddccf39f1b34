"""The configs of the commands that run and score policies."""

import os
from typing import Annotated, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from rollyard.pipelines.configs.base import (
    OneOrMany,
    RayConfig,
    Rollouts,
    is_unset,
)
from rollyard.platform.config import Config
from rollyard.platform.contracts.case import Engine, Split
from rollyard.platform.policies.openpi.mapping_config import KEY_VARIABLE
from rollyard.platform.policies.serving_config import Device, ServingConfig
from rollyard.platform.rollout.rules import Rules
from rollyard.platform.store.location import Location


class EvaluateConfig(Rollouts, Rules):
    """Run policies on a suite, in simulation, in a world model or on a real arm."""

    policy: Annotated[tuple[str, ...], OneOrMany] = Field(min_length=1)
    """One or more of teacher, sys1:reference, sys1:DIR, module:Class, ws://HOST:PORT[#MAPPING] and
    llm:CONFIG. Any of +bias=M, +noise=M and +delay=S may follow each."""
    env: str = "sim"
    """sim, world:DIR or real:RIG.yaml."""
    out: Location
    """The run to write, finish or grow."""
    suite: str = "basic"
    """basic, study, pilot, real, or a YAML file."""
    trials: PositiveInt | None = None
    """Rollouts for each policy, spread over the suite. By default, the whole suite."""
    seed: int = 0
    engine: Engine = "mujoco"
    judge: Location | None = None
    """A checkpoint of `train judge`, in place of the one that a world model carries."""
    views: int | None = Field(None, ge=2, le=3)
    """By default what the checkpoints were trained on, or 2."""
    image_size: int | None = Field(None, ge=32, le=512, multiple_of=16)
    """By default what the checkpoints were trained on, or 96."""
    starts: Location | None = None
    """Episodes whose cases and first frames a world model begins from, in place of the suite's."""
    calibration: Location | None = None
    """The output of calibrate, for the trust card. By default, the one in the model's folder."""
    paired: Location | None = None
    """A run of some of the same cases in the reference world, to correct the model's rates."""
    attended: bool = False
    """On a rig's twin, prompt the operator as on a real rig."""

    @model_validator(mode="after")
    def _fits_its_world(self) -> Self:
        on_rig = self.env.startswith("real:")
        if on_rig and self.engine != "mujoco":
            raise ValueError("a rig's arm is a Rizon. Leave --engine out.")
        if on_rig and self.track != "deployment" and "track" in self.model_fields_set:
            raise ValueError("a rig never waits for a policy. Leave --track out.")
        if self.attended and not on_rig:
            raise ValueError("--attended is for a rig. Add --env real:RIG.yaml.")
        for name in ("judge", "starts", "calibration", "paired"):
            if (on_rig or self.env == "sim") and getattr(self, name):
                raise ValueError(f"--{name} is for a world model. Add --env world:DIR.")
        for name in ("suite", "objects", "views", "image_size"):
            if self.starts and getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"--starts gives the cases. Leave --{name.replace('_', '-')} out.")
        return self


class CalibrateConfig(RayConfig):
    """Measure how far a world model can be believed, for its runs' trust cards."""

    world: str
    """A folder from `train world`."""
    stores: Annotated[tuple[Location, ...], OneOrMany] = Field(min_length=1)
    """Successes and failures in the reference world, which the model has not been trained on."""
    out: Location | None = None
    """By default, `calibration` in the model's folder, where evaluate finds it."""
    split: Annotated[tuple[Split, ...], OneOrMany] = Field((), exclude_if=is_unset)
    """Only episodes of these splits."""
    runs: tuple[Location, ...] = ()
    """A run in the reference world and one in this model, of three policy-task pairs or more."""
    judge: Location | None = None
    """A checkpoint of `train judge`, in place of the one that the model carries."""
    replays: PositiveInt = 1000
    """The most episodes to replay."""
    lpips: bool = False
    """Also measure LPIPS, which downloads AlexNet's weights."""
    seed: int = 0
    device: Device = "cpu"
    worlds: int = Field(16, ge=1, le=256)
    """Replays under way on each worker."""

    @model_validator(mode="after")
    def _has_two_runs(self) -> Self:
        if len(self.runs) not in (0, 2):
            raise ValueError("--runs takes two runs: the reference world's, then this model's")
        return self


class ServeConfig(ServingConfig):
    """Offer a policy over the openpi WebSocket protocol, until interrupted."""

    policy: str
    """Named as for evaluate."""
    port: int = Field(8000, ge=0, le=65535)
    """0 takes a free one."""
    host: str = Field("127.0.0.1", min_length=1)
    key: str | None = Field(default_factory=lambda: os.environ.get(KEY_VARIABLE), repr=False)
    """What clients must send. By default ROLLYARD_API_KEY, which other users cannot see."""
    max_message_mb: PositiveFloat = 16
    engine: Engine = "mujoco"
    """Whose gripper the plans are for."""


class AgreeConfig(Config):
    """Measure how well one world's success rates stand in for another's."""

    paths: Annotated[tuple[Location, ...], OneOrMany] = Field(min_length=1, max_length=2)
    """A reference run and a run that estimates it; or a CSV table with the columns policy, task,
    reference and estimate."""
    percent: bool = False
    """The table's bare numbers are percentages."""
    out: Location | None = None
    """An HTML page to write, with the scatter plot."""


class ReportConfig(Config):
    """Write one self-contained HTML page about runs, stores, shards and checkpoints."""

    paths: Annotated[tuple[Location, ...], OneOrMany] = Field(min_length=1)
    out: Location | None = None
    """By default, report.html in the first folder."""
    examples: PositiveInt = 8
    """Videos and records in each gallery."""
    videos: NonNegativeInt = 200
    """Rollouts of each run whose row has its video, taking each policy and outcome in turn."""
