"""`rollyard calibrate`"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Self

from pydantic import (
    Field,
    PositiveInt,
    model_validator,
)

from rollyard.actors.environments.learned import Learned
from rollyard.actors.part_writers import write_parts
from rollyard.actors.world_replayer import WorldReplayJob
from rollyard.models.card import Cameras, checkpoint_folder
from rollyard.pipelines.evaluation.trust import BESIDE_THE_MODEL
from rollyard.pipelines.parts_job import fill, manifest_of
from rollyard.pipelines.settings import RayConfig
from rollyard.platform.core.case import Case, Split
from rollyard.platform.core.config import OneOrMany
from rollyard.platform.core.episode import CUT_SHORT, EpisodeInfo
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.evaluation.results import Run
from rollyard.platform.evaluation.run_agreement import RunAgreement
from rollyard.platform.evaluation.statistics.agreement import Agreement, measure_agreement
from rollyard.platform.evaluation.trust.calibration import (
    CALIBRATION,
    Calibration,
    findings_of,
    setup_of,
)
from rollyard.platform.evaluation.trust.card import doubts_about
from rollyard.platform.evaluation.trust.replay_row import TABLE, ReplayRow
from rollyard.platform.evaluation.two_runs import agreement_of_runs
from rollyard.platform.policies.config import Device
from rollyard.platform.policies.handicap import Handicap
from rollyard.platform.records.controls import INTERVAL
from rollyard.platform.storage.digest import digest_set
from rollyard.platform.storage.episodes import EpisodeStore, Summary
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.store import Store
from rollyard.platform.storage.tables import from_table


class CalibrateConfig(RayConfig):
    """Measure how far a world model can be believed, for its runs' trust cards."""

    world: str
    """A folder from `train world`."""
    stores: Annotated[tuple[Location, ...], OneOrMany] = Field(min_length=1)
    """Successes and failures in the reference world, which the model has not been trained on."""
    out: Location | None = None
    """By default, `calibration` in the model's folder, where evaluate finds it."""
    split: Annotated[tuple[Split, ...], OneOrMany] = ()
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


_VIDEOS = 12


class CalibrateResult(Calibration):
    notices: list[str]
    out: Location


@dataclass(frozen=True)
class _Recording:
    store: Location
    index: int
    info: EpisodeInfo
    for_training: bool


def calibrate(config: CalibrateConfig) -> CalibrateResult:
    world = Learned(checkpoint_folder(config.world.removeprefix("world:"), "world"), config.judge)
    stores = [Store(path, "episodes", "run") for path in config.stores]
    found = _recordings(stores, config.seed, world.card.data.rate)
    chosen = [x for x in found if x.info.case.split in (config.split or [x.info.case.split])]
    chosen = chosen[: config.replays]
    cases = [world.resampling(each.info.case).case(each.info.case) for each in chosen]
    _require_alike(chosen, cases, world)
    agreement = _agreement(config.runs, world) if config.runs else None

    out = config.out or world.checkpoint / BESIDE_THE_MODEL
    inputs = world.digests | {"stores": digest_set({each.digest for each in stores})}
    places = tuple((each.store, each.index) for each in chosen)
    job = WorldReplayJob(world, places, _VIDEOS, config.lpips, config.device)
    with open_output(out, manifest_of("calibration", "calibrate", config, inputs)) as output:
        run = partial(write_parts, job, out, needs_gpu=config.device == "cuda")
        reads = [world.checkpoint, world.judge, *config.stores]
        fill(output, config, "calibrate", len(chosen), config.worlds, run, reads)

        tables = (part.table(TABLE) for part in Store(out).parts())
        calibration = Calibration(
            **dict(
                findings_of(
                    [row for table in tables for row in from_table(ReplayRow, table)],
                    world.card.data.rate,
                )
            ),
            model=world.digests,
            reference=_reference(chosen[0]),
            setups=sorted({*map(setup_of, cases)}),
            from_train_split=sum(each.for_training for each in chosen),
            agreement=agreement,
            agreement_without_wrappers=_without_wrappers(agreement) if agreement else None,
        )
        output.add_files({CALIBRATION: calibration.model_dump_json(indent=1).encode()})
        output.finish()
    return CalibrateResult(**dict(calibration), notices=doubts_about(calibration), out=out)


def _recordings(stores: Sequence[Store], seed: int, rate: float) -> list[_Recording]:
    """In random order, with each replay beside its source, so that any prefix holds pairs."""
    families: dict[str, dict[str, _Recording]] = defaultdict(dict)
    for store in stores:
        store.require_finished()
        episodes, is_run = EpisodeStore(store.root), store.manifest.kind == "run"
        for index, (info, summary) in enumerate(
            zip(episodes.infos(), episodes.summaries(), strict=True)
        ):
            whole = info.outcome not in CUT_SHORT and summary.steps_at(rate) > _least_steps(summary)
            if whole and info.origin != "generated" and not info.case.disturbed_from_outside:
                for_training = info.case.split == "train" and not is_run
                families[info.source][info.id] = _Recording(store.root, index, info, for_training)

    return [
        each
        for source in sorted(families, key=lambda name: stable_id(seed, name))
        for _, each in sorted(families[source].items(), key=lambda x: (x[0] != source, x[0]))
    ]


def _least_steps(summary: Summary) -> int:
    """A resampled episode may lose up to half of its rows to a camera's offset."""
    return 2 * INTERVAL + 1 if summary.embodiment else INTERVAL


def _reference(recording: _Recording) -> str:
    return {"sim": "simulator", "real": "real", None: "imported"}[recording.info.domain]


def _require_alike(chosen: Sequence[_Recording], cases: Sequence[Case], world: Learned) -> None:
    if not chosen:
        raise RollyardError(
            "No episode can be replayed. Give episodes of the reference world that ran to their "
            "end, and in which nothing moves an object or hides a view, of the --split asked for."
        )
    if len({*map(_reference, chosen)}) > 1:
        raise RollyardError("Real and simulated episodes are mixed. Calibrate against each alone.")
    cameras = [*{Cameras.of(each.embodiment) for each in cases}]
    if len(cameras) > 1:
        raise RollyardError(f"{cameras[0]} and {cameras[1]} are mixed. Calibrate on each alone.")
    world.require_robot(cases)
    world.require_cameras(cameras)


def _agreement(paths: Sequence[Location], world: Learned) -> RunAgreement:
    reference, estimate = (Run.read(Store(path, "run")) for path in paths)
    used = estimate.store.manifest.inputs
    if reference.results.trust or any(
        used.get(k) != world.digests.get(k) for k in ("world", "judge")
    ):
        raise RollyardError(
            f"--runs takes a run in the reference world, then one with --env world:"
            f"{world.checkpoint} and the same --judge. {paths[0]} and {paths[1]} are not those."
        )
    return agreement_of_runs(reference, estimate)


def _without_wrappers(agreement: Agreement) -> Agreement | None:
    plain = [each for each in agreement.points if Handicap.split(each.policy)[0] == each.policy]
    with suppress(RollyardError):
        return measure_agreement(plain)
    return None
