"""`rollyard import`"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from pydantic import BaseModel

from rollyard.actors.task_stream import stream_parts
from rollyard.pipelines.parts_job import fill, manifest_of
from rollyard.pipelines.settings import RayConfig
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.progress import warn
from rollyard.platform.formats.importing.importer import SOURCES
from rollyard.platform.formats.importing.plan import ImportPlan, ImportSettings, plan_import
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.output import Output, open_output
from rollyard.platform.storage.part import Commit, Part
from rollyard.platform.storage.store import LICENCE_FILE, under


class ImportConfig(RayConfig, ImportSettings):
    """Import LeRobot, RLDS, robomimic, LIBERO, ALOHA, ManiSkill, diffusion_policy or UMI data."""

    out: Location
    """The store to write or finish."""


class Skipped(BaseModel):
    episode: str
    problem: str


class ImportResult(BaseModel):
    episodes: int
    frames: int
    format: str
    source: str
    licence: str
    fps: float
    cameras: list[str]
    outcomes: dict[str, int]
    splits: dict[str, int]
    skipped: list[Skipped]
    warnings: list[str]
    digest: str


def import_(config: ImportConfig) -> ImportResult:
    plan = plan_import(config)
    job, mapping = plan.job, plan.job.mapping
    resolved = {"source": job.source, "licence": job.licence, "fps": mapping.fps}
    inputs = {"the episodes' list and the mapping": plan.digest}
    with open_output(
        config.out, manifest_of("episodes", "import", config, inputs, **resolved)
    ) as output:
        _drop_stale(output, plan, config)
        output.add_files({LICENCE_FILE: plan.licence_text} if plan.licence_text else {})
        run = partial(stream_parts, "import", job.produce, config.out)
        fill(output, config, "import", len(job.places), plan.per_part, run, [config.path])

        skipped = [Skipped(episode=k, problem=v) for k, v in plan.contents.unreadable.items()]
        skipped += _skipped(output)
        if not any(commit.entries for commit in output.commits):
            for commit in [*output.commits]:
                output.drop(commit)
            raise RollyardError(
                f"Every episode is bad. In {skipped[0].episode}: {skipped[0].problem}"
            )
        warnings = [*plan.warnings, *_flaws(output), *_copies(output)]
        store = output.finish()

    splits = under(store.counts, "split")
    if empty := [name for name, share in config.splits.items() if share and name not in splits]:
        warnings.append(
            f"No episode fell in {' or '.join(empty)}. Give it a larger share, or another --seed."
        )
    for message in (*warnings, *(f"Skipped {x.episode}: {x.problem}" for x in skipped)):
        warn(message)
    return ImportResult(
        episodes=len(store.entries),
        frames=sum(entry.frames for entry in store.entries),
        format=job.format,
        cameras=[*mapping.cameras],
        outcomes=under(store.counts, "outcome"),
        splits=splits,
        skipped=skipped,
        warnings=warnings,
        digest=store.digest,
        **resolved,
    )


def _sources(output: Output, commit: Commit) -> list[dict[str, str]]:
    table = Part(output.root, commit).table(SOURCES)
    assert table is not None
    return table.to_pylist()


def _rows_of_parts_with(count: str, output: Output) -> Iterator[dict[str, str]]:
    for commit in sorted(output.commits, key=lambda each: each.start):
        if commit.counts.get(count):
            yield from _sources(output, commit)


def _skipped(output: Output) -> Iterator[Skipped]:
    for row in _rows_of_parts_with("skipped", output):
        if row["problem"]:
            yield Skipped(episode=row["episode"], problem=row["problem"])


def _flaws(output: Output) -> Iterator[str]:
    """One line for each flaw, however many episodes have it."""
    episodes = defaultdict(list)
    for row in _rows_of_parts_with("flawed", output):
        for flaw in row["flaws"].splitlines():
            episodes[flaw].append(row["episode"])
    for flaw, (first, *others) in episodes.items():
        yield f"{first} (like {len(others)} more) {flaw}" if others else f"{first} {flaw}"


def _copies(output: Output) -> Iterator[str]:
    """Held-out episodes that the source also has in train."""
    trained = {
        row["numbers"]: row["episode"]
        for row in _rows_of_parts_with("split.train", output)
        if row.get("split") == "train"
    }
    for split in ("dev", "test"):
        rows = _rows_of_parts_with(f"split.{split}", output)
        held_out = (row for row in rows if row.get("split") == split)
        pairs = [(x["episode"], trained[x["numbers"]]) for x in held_out if x["numbers"] in trained]
        if pairs:
            yield (
                f"{len(pairs)} episodes of {split} have the same numbers as one of train, as "
                f"{pairs[0][0]} and {pairs[0][1]} do. Scores on them would mislead. Import with "
                "--splits, which gives copies one split."
            )


def _drop_stale(output: Output, plan: ImportPlan, config: ImportConfig) -> None:
    """After a file has been repaired, an unfinished import reads only its episodes again."""
    for commit in [*output.commits]:
        now = plan.job.places[commit.start : commit.stop]
        pairs = zip(now, _sources(output, commit), strict=True)
        if changed := next((place for place, row in pairs if place.stamp != row["stamp"]), None):
            if output.manifest.finished:
                raise RollyardError(
                    f"The files of {changed.name} in {config.path} are not those that "
                    f"{config.out} was made from. Choose another --out."
                )
            output.drop(commit)
