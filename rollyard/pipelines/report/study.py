"""The report's section on a study of Sys1's variants."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rollyard.models.sys1.probes import ProbeScore
from rollyard.pipelines.report.blocks import Bar, Cell, Section, Table
from rollyard.platform.evaluation.study import Contrast, VariantScore

if TYPE_CHECKING:
    from rollyard.pipelines.training.study import StudyConfig

_NAMES = {"O": "O (privileged)", "G1": "T+B+G under G1"}


def study_section(
    config: "StudyConfig",
    scores: Sequence[VariantScore],
    contrasts: Sequence[Contrast],
    probes: Sequence[ProbeScore],
) -> Section:
    summary = (
        f"Each variant trained for {config.training.steps:,} steps on the same {config.episodes:,} "
        "episodes, under G0 unless it says otherwise. Intervals are 95% and clustered by scene."
    )
    tasks = dict.fromkeys(each.task for each in scores)
    columns = ("Variant", "Success", "Both targets", "By training seed")
    tables = [Table(t, columns, [_row(each) for each in scores if each.task == t]) for t in tasks]

    differences = [
        (
            _name(c.arm),
            _name(c.against),
            c.task,
            f"{c.difference:+.1%}",
            f"{c.low:+.1%} to {c.high:+.1%}",
        )
        for c in contrasts
    ]
    answers: list[Sequence[Cell]] = [
        (p.checkpoint, p.kind, Bar(p.accuracy, p.low, p.high), f"{p.chance:.0%}") for p in probes
    ]
    tables += [
        Table(
            "Paired differences",
            ("Variant", "Against", "Task", "Difference", "Interval"),
            differences,
        ),
        Table("Held-out questions", ("Checkpoint", "Kind", "Accuracy", "Chance"), answers),
    ]
    return Section("Study of Sys1", summary, tables=[each for each in tables if each.rows])


def _row(score: VariantScore) -> Sequence[Cell]:
    paired = "" if score.paired is None else f"{score.paired:.0%}"
    seeds = ", ".join(f"{rate:.0%}" for rate in score.by_seed)
    return _name(score.arm), Bar(score.rate, score.low, score.high), paired, seeds


def _name(variant: str) -> str:
    return _NAMES.get(variant, variant)
