"""Sections as one page that needs no other file."""

from collections.abc import Sequence
from dataclasses import asdict

from jinja2 import Environment, PackageLoader, StrictUndefined

from rollyard.pipelines.report.blocks import Bar, Section
from rollyard.pipelines.report.media import Film
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.storage.files import write_atomically
from rollyard.platform.storage.location import Location
from rollyard.platform.version import __version__


def page_file(out: Location) -> Location:
    if out.name.lower().endswith((".html", ".htm")):
        return out
    if out.is_file():
        raise RollyardError(f"{out} is not a page. Give --out a folder or an .html file.")
    return out / "report.html"


def write_page(file: Location, sections: Sequence[Section]) -> None:
    templates = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.tests["bar"] = lambda cell: isinstance(cell, Bar)
    templates.tests["film"] = lambda image: isinstance(image, Film)
    films: dict[Film, int] = {}  # each once, however often it is shown
    page = templates.get_template("report.html").render(
        sections=sections,
        number_of=lambda film: films.setdefault(film, len(films)),
        films=lambda: [*map(asdict, films)],
        version=__version__,
    )
    write_atomically(file, page.encode())
