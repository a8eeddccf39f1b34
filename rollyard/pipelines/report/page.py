"""`rollyard report`"""

import json
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel

from rollyard.models.card import LOSSES, read_card
from rollyard.pipelines.configs import ReportConfig
from rollyard.pipelines.report.blocks import Bar, Figure, Gallery, Section
from rollyard.pipelines.report.episodes import episodes_section
from rollyard.pipelines.report.media import loss_plot
from rollyard.pipelines.report.runs import run_section
from rollyard.pipelines.report.shards import shards_section
from rollyard.platform.errors import RollyardError
from rollyard.platform.progress import progress_bar
from rollyard.platform.store.files import write_atomically
from rollyard.platform.store.store import Store
from rollyard.platform.version import __version__


class ReportResult(BaseModel):
    report: Path


def report(config: ReportConfig) -> ReportResult:
    stores = [Store(path) for path in config.paths]
    file = config.out or config.paths[0]
    if file.suffix.lower() not in (".html", ".htm"):
        if file.is_file():
            raise RollyardError(f"{file} is not a page. Give --out a folder or an .html file.")
        file /= "report.html"

    sections = []
    with progress_bar("report", len(stores)) as advance:
        for store in stores:
            sections.append(_section(store, stores, config.examples))
            advance(1)

    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    templates.tests["bar"] = lambda cell: isinstance(cell, Bar)
    page = templates.get_template("page.html").render(
        sections=list(zip(sections, stores, strict=True)), version=__version__
    )
    write_atomically(file, page.encode())
    return ReportResult(report=file)


def _section(store: Store, neighbours: list[Store], examples: int) -> Section:
    match store.manifest.kind:
        case "run":
            return run_section(store, neighbours, examples)
        case "episodes":
            return episodes_section(store, neighbours, examples)
        case "shards":
            return shards_section(store, examples)
        case "checkpoint":
            return _checkpoint_section(store)


def _checkpoint_section(store: Store) -> Section:
    card, config = read_card(store.root), store.manifest.config
    summary = (
        f"A compact {card.kind} model, {card.steps:,} steps of batch {config['batch']} in "
        f"{config['precision']}, on {card.data.data_tag} data."
    )
    plot = Figure(loss_plot(json.loads(store.file(LOSSES).read_bytes())), "Training loss, smoothed")
    return Section(
        f"Training: {store.root.name}",
        summary,
        galleries=[Gallery("Loss curves", [[plot]], wide=True)],
    )
