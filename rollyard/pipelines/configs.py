"""One config for each command. Every field is also a flag, and its docstring is the help."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from rollyard.models.config import ModelConfigs, ModelKind, TrainerConfig
from rollyard.pipelines import presets
from rollyard.platform.config import Config, merge
from rollyard.platform.contracts.case import Engine, Split
from rollyard.platform.errors import unknown_name
from rollyard.platform.policies.openpi.mapping_config import KEY_VARIABLE
from rollyard.platform.policies.serving_config import Device, ServingConfig
from rollyard.platform.records.config import RecordConfig, Selection
from rollyard.platform.replay.config import ReplayConfig
from rollyard.platform.robot.sys0_config import Sys0Config
from rollyard.platform.rollout.rules import Rules
from rollyard.platform.sim.render_backend import Backend, default_backend
from rollyard.platform.sim.task import SceneConfig
from rollyard.platform.store.location import Location

OneOrMany = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


def _is_unset(value: object) -> bool:
    """Such a setting is not stored, so an output that was begun without it still resumes."""
    return not value


class RayConfig(Config):
    """Where the work runs. Nothing here changes what is stored."""

    address: str | None = None
    """A running Ray cluster. By default, a private local one on loopback."""
    workers: PositiveInt | None = None
    """By default one for each core; in training, two on CPUs or one for each GPU."""


class _Rendering(Config):
    renderer: Backend = Field(default_factory=default_backend)
    """By default osmesa (software), or egl if MUJOCO_GL says so."""


class _Rollouts(RayConfig, _Rendering, ServingConfig):
    objects: Location | None = None
    """A folder of MJCF, OBJ or STL objects, in place of the built-in ones."""
    worlds: int = Field(16, ge=1, le=64)
    """Rollouts under way on each worker."""
    sys0: Sys0Config = Sys0Config()


class _WithPreset(Config):
    PRESETS: ClassVar[Mapping[Any, Mapping[str, Any]]]

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        defaults: dict[str, Any] = {}
        for name in str(values.get("preset", cls.model_fields["preset"].default)).split(","):
            if name.strip() not in cls.PRESETS:
                raise ValueError(unknown_name("preset", name, cls.PRESETS))
            defaults = merge(defaults, cls.PRESETS[name.strip()])
        return merge(defaults, values)


class CollectConfig(_Rollouts, _WithPreset, SceneConfig):
    """Collect episodes in simulation."""

    PRESETS = presets.COLLECT

    preset: Literal["plain", "sys1"] = "plain"
    """With sys1, the defaults are those of the reference model's data."""
    out: Location
    """The store to write, finish or grow."""
    episodes: PositiveInt = 100
    """How many the store holds in the end."""
    policy: str = "teacher"
    """Who drives: teacher, or a student, named as for evaluate, whose states build relabels."""


class PerturbConfig(RayConfig, _Rendering, ReplayConfig):
    """Replay successful episodes with perturbations, and keep the physical failures."""

    store: Location
    """The episodes to replay."""
    out: Location
    """The store to write, finish or grow."""
    count: PositiveInt | None = None
    """How many verified failures to make. By default, one for each source."""


class BuildConfig(RayConfig, Selection, RecordConfig):
    """Build T, B and G records and video clips into Zarr shards."""

    stores: Annotated[tuple[Location, ...], OneOrMany] = Field(min_length=1)
    """Episode stores or runs, to be merged."""
    out: Location
    """The shard set to write or finish."""
    questions: Annotated[tuple[Location, ...], OneOrMany] = ()
    """JSON Lines files of your own G questions."""
    image_size: int | None = Field(None, ge=32, le=512, multiple_of=16, exclude_if=_is_unset)
    """Of imported frames. By default that of the other stores, or their own if it fits, or 96."""


class InspectConfig(Config):
    """Count and digest a store, shard set, checkpoint or run."""

    path: Location


class VerifyConfig(Config):
    """Read a store, shard set, checkpoint or run, and name any damage."""

    path: Location


class TrainConfig(RayConfig, _WithPreset, TrainerConfig):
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
    without; a stage: bidirectional, causal, adapt or distil."""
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


class EvaluateConfig(_Rollouts, Rules):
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
    split: Annotated[tuple[Split, ...], OneOrMany] = Field((), exclude_if=_is_unset)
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


class DoctorConfig(_Rendering):
    """Check that this machine, or each node of a cluster, can render, store and train."""

    address: str | None = None
    """A running Ray cluster to check, in place of a private local one."""
    storage: Location | None = None
    """A folder or an s3:// URL that each node should be able to write and read."""


class _Budget(Config):
    steps: PositiveInt
    batch: PositiveInt | None = None
    loaders: NonNegativeInt | None = None


class DemoConfig(RayConfig, _Rendering, _WithPreset):
    """Run the whole loop at a small size, and write a report."""

    PRESETS = presets.DEMO

    preset: presets.Size = "cpu"
    """The defaults for the other settings."""
    out: Location = Field("out/demo", validate_default=True)
    """The folder for every step's output."""
    seed: int = 0
    objects: Location | None = None
    """A folder of MJCF, OBJ or STL objects, in place of the built-in ones."""
    episodes: PositiveInt = 100
    failures: PositiveInt = 30
    questions: NonNegativeInt = 400
    """Built-in G questions."""
    trials: PositiveInt = 20
    """For each policy in simulation."""
    world_trials: PositiveInt = 8
    sys1: _Budget
    world: _Budget


class StudyConfig(RayConfig, _Rendering, _WithPreset):
    """Train Sys1's experimental arms on equal data and steps, and compare them on `study`."""

    PRESETS = presets.STUDY

    out: Location
    """The folder for every step's output. The same command goes on from what it holds."""
    preset: presets.Size = "cpu"
    """The defaults for the other settings."""
    seed: int = 0
    arms: Annotated[tuple[presets.Arm, ...], OneOrMany] = Field(presets.ARMS, min_length=1)
    """G1 is T+B+G with calibration."""
    seeds: PositiveInt = 3
    """Training seeds of T and T+B+G."""
    episodes: PositiveInt = 1000
    questions: NonNegativeInt = 2000
    """Built-in G questions to train on."""
    image_size: int = Field(96, ge=32, le=512, multiple_of=16)
    trials: PositiveInt | None = None
    """For each checkpoint. By default, the whole suite."""
    probes: PositiveInt = 500
    """Held-out B questions, and G questions."""
    side_by_side: PositiveInt = 1
    """Trainings on each GPU at once."""
    training: _Budget
