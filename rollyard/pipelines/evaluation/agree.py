"""`rollyard agree`"""

from typing import Annotated

from pydantic import (
    Field,
)

from rollyard.platform.core.config import Config, OneOrMany
from rollyard.platform.evaluation.rate_table import read_rate_table
from rollyard.platform.evaluation.results import Run
from rollyard.platform.evaluation.statistics.agreement import measure_agreement
from rollyard.platform.evaluation.trust.run_agreement import RunAgreement
from rollyard.platform.evaluation.two_runs import agreement_of_runs
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.store import Store


class AgreeConfig(Config):
    """Measure how well one world's success rates stand in for another's."""

    paths: Annotated[tuple[Location, ...], OneOrMany] = Field(min_length=1, max_length=2)
    """A reference run and a run that estimates it; or a CSV table with the columns policy, task,
    reference and estimate."""
    percent: bool = False
    """The table's bare numbers are percentages."""
    out: Location | None = None
    """An HTML page to write, with the scatter plot."""


class AgreeResult(RunAgreement):
    report: Location | None = None


def agree(config: AgreeConfig) -> AgreeResult:
    if len(config.paths) == 2:
        agreement = agreement_of_runs(*(Run.read(Store(path, "run")) for path in config.paths))
    else:
        points = read_rate_table(config.paths[0], config.percent)
        agreement = RunAgreement(**dict(measure_agreement(points)))
    if not config.out:
        return AgreeResult(**dict(agreement))

    from rollyard.pipelines.report.agreement import agreement_section
    from rollyard.pipelines.report.html import page_file, write_page

    file, names = page_file(config.out), [path.name for path in config.paths]
    write_page(file, [agreement_section(agreement, " against ".join(reversed(names)))])
    return AgreeResult(**dict(agreement), report=file)
