"""The report's section on one run beside another of the same policies."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rollyard.pipelines.report.agreement import agreement_section, in_words, paired_cases
from rollyard.pipelines.report.blocks import Gallery, Section
from rollyard.pipelines.report.runs import figures_of
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.evaluation.results import Run
from rollyard.platform.evaluation.rollout_row import RolloutRow, is_pushed
from rollyard.platform.evaluation.trust.run_agreement import RunAgreement
from rollyard.platform.evaluation.two_runs import agreement_of_runs, paired_rows, per_case

_RANKS = {"real": 0, "twin": 1, "sim": 2}


def reference_first(runs: Sequence[Run]) -> list[Run]:
    """A real arm's, or else a twin's or the simulator's. A world model's come last."""

    def rank(run: Run) -> int:
        return _RANKS.get(run.results.env.partition(":")[0], len(_RANKS) + bool(run.results.trust))

    return sorted(runs, key=rank)


def two_runs_section(
    reference: Run, estimate: Run, examples: int
) -> tuple[Section, RunAgreement | None]:
    """It says why, wherever the runs cannot be compared."""
    title, pairs = f"{estimate.name} against {reference.name}", paired_rows(reference, estimate)
    try:
        found = agreement_of_runs(reference, estimate)
        section = agreement_section(found, title)
    except RollyardError as error:
        found, cases = None, per_case(pairs)
        why = str(error).replace("Agreement cannot be measured", "No correlation is given")
        section = Section(f"Agreement: {title}", in_words(cases), [why], [*paired_cases(cases)])

    notices = [*section.notices, *_on_pairing(reference, estimate, pairs)]
    figures = figures_of(reference), figures_of(estimate)
    shown = sorted(pairs, key=lambda pair: pair[0].success == pair[1].success)[: examples // 2 or 1]
    rows = [
        [
            replace(of(row.index), title=f"{run.name}, {of(row.index).title}")
            for of, row, run in zip(figures, pair, (reference, estimate), strict=True)
        ]
        for pair in shown
    ]
    gallery = Gallery("One case in both runs, with any disagreements first", rows)
    return replace(section, notices=notices, galleries=[gallery, *section.galleries]), found


def _on_pairing(
    reference: Run, estimate: Run, pairs: Sequence[tuple[RolloutRow, RolloutRow]]
) -> Iterator[str]:
    if not pairs:
        yield (
            "No case can be compared between these runs. For that, give both the same policies, "
            "--suite, --seed and --objects, and with +bias or +noise the same --image-size too."
        )
    sizes = {(x.case.embodiment.side, y.case.embodiment.side) for x, y in pairs}
    for ours, theirs in sorted(each for each in sizes if each[0] != each[1]):
        yield (
            f"The cases are the same, but {reference.name} drew them at {ours} px and "
            f"{estimate.name} at {theirs}, which may itself change what a policy does. Give both "
            "one --image-size to rule that out."
        )
    paired = {row.policy for _, row in pairs}
    if pairs and (
        left := [x for x in estimate.results.identities if is_pushed(x) and x not in paired]
    ):
        yield (
            f"{', '.join(left)} had no case in common. A handicap pushes otherwise at another "
            "--image-size."
        )
