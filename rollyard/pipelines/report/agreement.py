"""The report's section on how two worlds agree."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from rollyard.pipelines.report.blocks import Bar, Cell, Figure, Gallery, Section, Table
from rollyard.pipelines.report.plots import scatter_plot
from rollyard.pipelines.report.words import out_of
from rollyard.platform.evaluation.trust.corrected import Corrected
from rollyard.platform.evaluation.trust.run_agreement import PerCase, RunAgreement

_FIGURES = ("pearson", "spearman", "mmrv", "slope", "intercept")
_MMRV = "MMRV is the mean gap in true rate between policies that the estimate ranks wrongly."


COEFFICIENTS = (
    "Pearson is 1 if the two worlds' rates lie on one line, and Spearman if both rank the policies "
    "alike. A line of slope 1 through 0 means that the rates are equal."
)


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


def paired_cases(cases: PerCase | None, how: str = "") -> Iterator[Table]:
    if not cases:
        return
    failures, successes = cases.counts or (None, None)
    shares = {
        "Same outcome": (cases.same_outcome, cases.cases),
        f"False successes{how}": (cases.false_success, failures),
        **{f"· {k}": (x.value, x.count) for k, x in cases.false_success_by_failure.items()},
        f"False failures{how}": (cases.false_failure, successes),
    }
    yield Table(
        f"{cases.cases:,} paired cases{how}",
        ("", "Share"),
        [(name, Bar(share, total=n)) for name, (share, n) in shares.items() if share is not None],
        "A false success is a case that fails in the reference world and succeeds in the other. A "
        "false failure is the reverse."
        + " The dotted rows go by how the true rollout failed."
        * bool(cases.false_success_by_failure),
    )


def errors_of_tasks(found: RunAgreement | None, how: str = "") -> Iterator[Table]:
    def bars(cases: PerCase) -> Iterator[Cell]:
        shares = cases.false_success, cases.false_failure
        for share, total in zip(shares, cases.counts or (None, None), strict=True):
            yield "" if share is None else Bar(share, total=total)

    if found and len(found.per_task) > 1:
        yield Table(
            f"Each task{how}",
            ("Task", "False successes", "False failures"),
            [(name, *bars(cases)) for name, cases in found.per_task.items()],
        )


def agreement_words(cases: PerCase) -> str:
    same = round(cases.same_outcome * cases.cases)
    return f"the two runs gave the same outcome in {out_of(same, cases.cases)} shared cases."


def in_words(cases: PerCase | None) -> str:
    return agreement_words(cases).capitalize() if cases else ""


def agreement_section(found: RunAgreement, title: str) -> Section:
    def span(spans: dict[str, tuple[float, float]], name: str) -> str:
        low, high = spans.get(name, (None, None))
        if name in _FIGURES[:2] and (low, high) == (-1, 1):
            return "too few pairs to tell"
        return "" if low is None else f"{low:.3f} to {high:.3f}"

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
    if (within := found.pearson_within_tasks) is not None:
        figures.insert(1, ("Pearson within tasks", f"{within:.3f}", "", "", ""))
    heads = ("", "Value", "95% interval", "Without any one policy", "Reference against itself")
    overall = Table("Agreement", heads, figures, f"{COEFFICIENTS} {_MMRV}")
    errors = [*paired_cases(found.per_case), *errors_of_tasks(found)]
    tables = [*errors, overall, corrected_table(found.corrected)]

    notices = []
    if found.unmatched:
        notices.append(f"The runs cannot be compared for {', '.join(found.unmatched)}.")
    if found.faults:
        notices.append(f"{found.faults} cases in which a policy gave no usable reply are left out.")
    plot = Figure(
        scatter_plot(found),
        "Each point is one policy on one task",
        "Above the diagonal, the estimate flatters a policy.",
    )
    gaps = [100 * abs(each.estimate - each.reference) for each in found.points]
    return Section(
        f"Agreement: {title}",
        f"Over {found.n} pairs of a policy and a task, the two success rates differ by "
        f"{fmean(gaps):.0f} points on average, and by at most {max(gaps):.0f}. "
        + in_words(found.per_case),
        notices,
        tables,
        [Gallery("Estimate against reference", [[plot]], wide=True)],
    )
