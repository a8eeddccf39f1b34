"""`rollyard report`"""

import json
from collections.abc import Sequence
from dataclasses import replace
from mimetypes import guess_type
from typing import Annotated

from pydantic import (
    BaseModel,
    Field,
    NonNegativeInt,
    PositiveInt,
)

from rollyard.models.card import LOSSES, read_card
from rollyard.pipelines.report.answer import answers
from rollyard.pipelines.report.blocks import Download, Figure, Gallery, Section
from rollyard.pipelines.report.episodes import episodes_section
from rollyard.pipelines.report.exports import export_files
from rollyard.pipelines.report.html import page_file, write_page
from rollyard.pipelines.report.media import data_uri
from rollyard.pipelines.report.plots import loss_plot
from rollyard.pipelines.report.runs import run_section
from rollyard.pipelines.report.shards import shards_section
from rollyard.pipelines.report.trust import calibration_section
from rollyard.pipelines.report.two_runs import reference_first, two_runs_section
from rollyard.platform.core.config import Config, OneOrMany
from rollyard.platform.core.progress import progress_bar
from rollyard.platform.evaluation.results import Run
from rollyard.platform.evaluation.trust.run_agreement import RunAgreement
from rollyard.platform.storage.files import write_atomically
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.store import Store


class ReportConfig(Config):
    """Write one self-contained HTML page about runs, stores, shards and checkpoints."""

    paths: Annotated[tuple[Location, ...], OneOrMany] = Field(min_length=1)
    out: Location | None = None
    """By default, report.html in the first folder."""
    examples: PositiveInt = 8
    """Videos and records in each gallery."""
    videos: NonNegativeInt = 200
    """Rollouts of each run whose row has its video, taking each policy and outcome in turn."""


class ReportResult(BaseModel):
    report: Location
    exports: list[Location]
    """The runs' figures as CSV and JSON, beside the page."""
    answer: list[str] = []
    """What the page opens with, if it is of any run."""


def report(config: ReportConfig) -> ReportResult:
    return write_report(config, [])


def write_report(config: ReportConfig, preface: Sequence[Section]) -> ReportResult:
    stores = [Store(path) for path in dict.fromkeys(config.paths)]
    file = page_file(config.out or config.paths[0])
    runs = {each.root: Run.read(each) for each in stores if each.manifest.kind == "run"}
    ordered = reference_first([*runs.values()])

    sections, agreements = list[Section](), dict[str, RunAgreement]()
    for other in ordered[1:]:
        section, found = two_runs_section(ordered[0], other, config.examples)
        sections.append(section)
        agreements |= {f"{other.name} against {ordered[0].name}": found} if found else {}
    with progress_bar("report", len(stores)) as advance:
        for store in stores:
            section = _section(store, stores, runs, config)
            sections.append(replace(section, footer=f"Digest {store.digest}"))
            advance(1)

    exports = export_files(file, [*runs.values()], agreements) if runs else {}
    # Within the page too, so that they go wherever it is sent.
    downloads = [
        Download(k.name, data_uri(guess_type(k.name)[0] or "", v)) for k, v in exports.items()
    ]
    said = answers(ordered)
    opening = [Section("The answer", "", paragraphs=said, downloads=downloads)] if runs else []
    write_page(file, [*preface, *opening, *sections])
    for path, content in exports.items():
        write_atomically(path, content)
    return ReportResult(report=file, exports=[*exports], answer=said)


def _section(
    store: Store, neighbours: list[Store], runs: dict[Location, Run], config: ReportConfig
) -> Section:
    match store.manifest.kind:
        case "run":
            return run_section(runs[store.root], [*runs.values()], config.examples, config.videos)
        case "episodes":
            return episodes_section(store, neighbours, config.examples)
        case "shards":
            return shards_section(store, config.examples)
        case "checkpoint":
            return _checkpoint_section(store)
        case "calibration":
            return calibration_section(store)
        case "weights":
            return Section(f"Weights: {store.root.name}", store.manifest.config["model"])


def _checkpoint_section(store: Store) -> Section:
    card, config = read_card(store.root), store.manifest.config
    backbone = "compact" if card.kind == "judge" else getattr(card.models, card.kind).backbone
    if not card.steps:
        return Section(f"Checkpoint: {store.root.name}", f"{backbone}, untrained.")

    summary = (
        f"A {backbone} {card.kind} model, {card.steps:,} steps of batch {config['batch']} in "
        f"{config['precision']}, on {card.data.data_tag} data."
    )
    plot = Figure(loss_plot(json.loads(store.read(LOSSES))), "Training loss, smoothed")
    return Section(
        f"Training: {store.root.name}",
        summary,
        galleries=[Gallery("Loss curves", [[plot]], wide=True)],
    )
