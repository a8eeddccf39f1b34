"""The report's section on how two worlds agree."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from rollyard.pipelines.report.blocks import Bar, Figure, Gallery, Section, Table
from rollyard.pipelines.report.media import scatter_plot
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.evaluation.results import Run
from rollyard.platform.evaluation.trust.corrected import Corrected
from rollyard.platform.evaluation.trust.run_agreement import PerCase, RunAgreement
from rollyard.platform.evaluation.two_runs import agreement_of_runs

_FIGURES = ("pearson", "spearman", "mmrv", "slope", "intercept")
_RANKS = {"real": 0, "twin": 1, "sim": 2}


def agreements_among(runs: Sequence[Run]) -> dict[str, RunAgreement]:
    """Each run against the first real one, or else twin or simulated one, if they share enough."""
    found = {}
    ordered = sorted(
        runs, key=lambda run: _RANKS.get(run.results.env.partition(":")[0], len(_RANKS))
    )
    for other in ordered[1:]:
        with suppress(RollyardError):
            found[f"{other.name} against {ordered[0].name}"] = agreement_of_runs(ordered[0], other)
    return found


def corrected_table(corrected: Sequence[Corrected]) -> Table:
    return Table(
        "The reference world's rate, with the help of the estimate",
        ("Policy", "Task", "Paired + unpaired", "Corrected", "Reference alone"),
        [
            (
                each.policy,
                each.task,
                f"{each.paired} + {each.unpaired}",
                Bar(each.rate, each.low, each.high),
                Bar.of(each.reference_alone),
            )
            for each in corrected
        ],
    )


def paired_cases(cases: PerCase | None, prefix: str = "") -> Iterator[Table]:
    if cases:
        shares = {
            "Same outcome": cases.same_outcome,
            "False successes": cases.false_success,
            "False failures": cases.false_failure,
        }
        rows = [(name, Bar(share)) for name, share in shares.items() if share is not None]
        yield Table(f"{prefix}{cases.cases:,} paired cases", ("", "Share"), rows)


def agreement_section(found: RunAgreement, title: str) -> Section:
    def span(spans: dict[str, tuple[float, float]], name: str) -> str:
        return "{:.3f} to {:.3f}".format(*spans[name]) if name in spans else ""

    figures = [
        (
            name.upper() if name == "mmrv" else name.capitalize(),
            f"{getattr(found, name):.3f}",
            span(found.intervals, name),
            span(found.leave_one_policy_out, name),
            f"{found.ceiling[name]:.3f}" if name in found.ceiling else "",
        )
        for name in _FIGURES
    ]
    heads = ("", "Value", "95% interval", "Without any one policy", "Reference against itself")
    overall = Table("Agreement", heads, figures)
    tables = [overall, *paired_cases(found.per_case), corrected_table(found.corrected)]

    notices = []
    if found.unmatched:
        notices.append(f"The runs cannot be compared for {', '.join(found.unmatched)}.")
    if found.faults:
        notices.append(f"{found.faults} cases in which a policy gave no usable reply are left out.")
    plot = Figure(scatter_plot(found), "Each point is one policy on one task")
    return Section(
        f"Agreement: {title}",
        f"{found.n} policy-task pairs. Above the diagonal, the estimate flatters a policy.",
        notices,
        tables,
        [Gallery("Estimate against reference", [[plot]], wide=True)],
    )
