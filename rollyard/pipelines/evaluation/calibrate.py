"""`rollyard calibrate`"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    PositiveInt,
    model_validator,
)

from rollyard.actors.environments.learned import Learned
from rollyard.actors.part_writers import write_parts
from rollyard.actors.world_replayer import WorldReplayJob
from rollyard.models.card import Cameras, checkpoint_folder
from rollyard.pipelines.evaluation.run_look import require_same_look
from rollyard.pipelines.evaluation.trust import BESIDE_THE_MODEL
from rollyard.pipelines.parts_job import fill, manifest_of
from rollyard.pipelines.settings import RayConfig
from rollyard.platform.core.case import Case, Split
from rollyard.platform.core.config import OneOrMany
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.evaluation.results import Run
from rollyard.platform.evaluation.statistics.agreement import Agreement, measure_agreement
from rollyard.platform.evaluation.trust.calibration import (
    CALIBRATION,
    Calibration,
    findings_of,
)
from rollyard.platform.evaluation.trust.card import doubts_about
from rollyard.platform.evaluation.trust.recordings import Recording, recordings_of, replayable
from rollyard.platform.evaluation.trust.replay_row import TABLE, ReplayRow
from rollyard.platform.evaluation.trust.run_agreement import RunAgreement
from rollyard.platform.evaluation.trust.verdict import calibration_verdict
from rollyard.platform.evaluation.two_runs import agreement_of_runs
from rollyard.platform.policies.config import Device
from rollyard.platform.policies.handicap import Handicap
from rollyard.platform.records.coverage import Coverage, setup_of
from rollyard.platform.records.exposure import EXPOSURE, Exposure
from rollyard.platform.storage.digest import digest_set
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.output import Output, open_output
from rollyard.platform.storage.store import Store
from rollyard.platform.storage.tables import from_table


class CalibrateConfig(RayConfig):
    """Measure how far a world model can be believed, for its runs' trust cards."""

    world: str
    """A folder from `train world`."""
    stores: Annotated[tuple[Location, ...], OneOrMany] = Field(min_length=1)
    """Successes and failures in the reference world. Scenes that the model learned are left out."""
    out: Location | None = None
    """By default, `calibration` in the model's folder, where evaluate finds it."""
    split: Annotated[tuple[Split, ...], OneOrMany] = ()
    """Only episodes of these splits."""
    runs: Annotated[tuple[Location, ...], OneOrMany] = ()
    """A run in the reference world and one in this model, of three policy-task pairs or more."""
    judge: Location | None = None
    """A checkpoint of `train judge`, in place of the one that the model carries."""
    replays: PositiveInt = 1000
    """The most episodes to replay."""
    keep_learned: bool = False
    """Also replay the scenes that the model was trained on."""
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
    verdict: list[str]
    out: Location

    def in_brief(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include={"verdict", "out"})


def calibrate(config: CalibrateConfig) -> CalibrateResult:
    world = Learned(checkpoint_folder(config.world.removeprefix("world:"), "world"), config.judge)
    stores = [Store(path, "episodes", "run") for path in config.stores]
    learned = Exposure.union(world.exposures().values())
    found = recordings_of(stores, config.split, config.seed, world.card.data.rate, learned)
    chosen, left_out = replayable(found, config.keep_learned)
    chosen = chosen[: config.replays]
    cases = [world.card.resampling(each.info.case).case(each.info.case) for each in chosen]
    _require_alike(chosen, cases, world)
    agreement = _agreement(config.runs, world) if config.runs else None

    out = config.out or world.checkpoint / BESIDE_THE_MODEL
    inputs = world.digests | {"stores": digest_set({each.digest for each in stores})}
    places = tuple((each.store, each.index) for each in chosen)
    job = WorldReplayJob(world, places, _VIDEOS, config.lpips, config.device)
    with open_output(out, manifest_of("calibration", "calibrate", config, inputs)) as output:
        _require_same_episodes(output, chosen)
        run = partial(
            write_parts, job, out, needs_gpu=config.device == "cuda", is_large=world.is_large
        )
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
            coverage=Coverage.union(map(Coverage.of, cases)),
            from_train_split=sum(
                x.learned or (not learned.complete and x.info.case.split == "train") for x in chosen
            ),
            left_out=left_out,
            agreement=agreement,
            agreement_without_wrappers=_without_wrappers(agreement) if agreement else None,
        )
        output.add_files(
            {
                CALIBRATION: calibration.model_dump_json(indent=1).encode(),
                EXPOSURE: Exposure.of_shards([Store(out)], "clips").to_parquet(),
            }
        )
        output.finish()
    notices, verdict = doubts_about(calibration), calibration_verdict(calibration)
    return CalibrateResult(**dict(calibration), notices=notices, verdict=verdict, out=out)


def _require_same_episodes(output: Output, chosen: Sequence[Recording]) -> None:
    for commit in output.commits:
        wanted = (each.info.id for each in chosen[commit.start : commit.stop])
        if any(entry.id != name for entry, name in zip(commit.entries, wanted, strict=False)):
            raise RollyardError(
                f"{output.root} holds replays of other episodes than these settings choose. Remove "
                "it, or choose another --out."
            )


def _reference(recording: Recording) -> str:
    return {"sim": "simulator", "real": "real", None: "imported"}[recording.info.domain]


def _require_alike(chosen: Sequence[Recording], cases: Sequence[Case], world: Learned) -> None:
    if len({*map(_reference, chosen)}) > 1:
        raise RollyardError("Real and simulated episodes are mixed. Calibrate against each alone.")
    world.require_robots(cases)
    world.require_cameras([Cameras.of(each.embodiment) for each in cases])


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
    require_same_look(reference, estimate.results.look, estimate.results.drawn_by)
    return agreement_of_runs(reference, estimate)


def _without_wrappers(agreement: Agreement) -> Agreement | None:
    plain = [each for each in agreement.points if Handicap.split(each.policy)[0] == each.policy]
    with suppress(RollyardError):
        return measure_agreement(plain)
    return None
