"""`rollyard agree`"""

from rollyard.pipelines.configs.evaluation import AgreeConfig
from rollyard.platform.scores.rate_table import read_rate_table
from rollyard.platform.scores.run import Run
from rollyard.platform.scores.run_agreement import RunAgreement
from rollyard.platform.scores.two_runs import agreement_of_runs
from rollyard.platform.stats.agreement import measure_agreement
from rollyard.platform.store.location import Location
from rollyard.platform.store.store import Store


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
