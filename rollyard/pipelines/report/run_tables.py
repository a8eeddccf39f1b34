"""The tables of a run. `names` gives each policy's name on the page."""

import json
from collections.abc import Mapping, Sequence

from rollyard.pipelines.report.blocks import Bar, Cell, Table
from rollyard.pipelines.report.words import outcome_words
from rollyard.platform.core.plugins import task_names
from rollyard.platform.core.task import built_in_task
from rollyard.platform.evaluation.comparison import Comparison
from rollyard.platform.evaluation.results import Results
from rollyard.platform.evaluation.rollout_row import RolloutRow
from rollyard.platform.evaluation.score import Measures, Score
from rollyard.platform.evaluation.statistics.intervals import Estimate

type _Rows = list[tuple[Cell, ...]]


def run_tables(
    results: Results, rows: Sequence[RolloutRow], names: Mapping[str, str]
) -> list[Table]:
    board = results.leaderboard
    columns = ("", *(names[each.policy] for each in board))
    leaders = [
        (
            "" if s.rate is None and s.mean_return is None else rank,
            names[s.policy],
            _rate(s),
        )
        for rank, s in enumerate(board, 1)
    ]

    bars = {(s.task, s.policy): _rate(s) for s in results.results}
    tasks = dict.fromkeys(task for task, _ in bars)
    by_task: _Rows = [(task, *(bars[task, s.policy] for s in board)) for task in tasks]

    reasons = sorted({name for s in board for name in s.outcomes} - {"success", "unjudged"})
    failures: _Rows = [
        (outcome_words(name), *(s.outcomes.get(name, 0) for s in board)) for name in reasons
    ]

    seeds = [
        (", ".join(map(names.__getitem__, each.policies)), Bar(each.mean, each.low, each.high))
        for each in results.training_seeds
    ]
    external = [
        (names[each.name], json.dumps(each.settings, ensure_ascii=False))
        for each in results.policies
        if each.settings
    ]
    return [
        Table("Leaderboard", ("", "Policy", "Success rate"), leaders),
        Table(
            "Beyond what the world model covers",
            ("Policy", "Uncovered", "Out of range", "Success rate"),
            [_reach(each, names) for each in board if each.uncovered or each.out_of_range],
            "An uncovered case is new to the model, and is left out for every policy. A rollout "
            "whose actions or length leave its range stays in. The rate runs from counting all of "
            "those as failures to counting them as successes.",
        ),
        Table(
            "Paired comparisons",
            ("First", "Second", "First's lead, in points", "p", "Verdict"),
            [_comparison(each, names) for each in results.comparisons],
            "Both policies met the same cases. p is how often chance alone would give such a lead, "
            "allowing for every pair in this table. Below 0.05, the first is called better.",
        ),
        Table("Over training seeds", ("Policies", "Mean, 95% interval"), seeds),
        Table("By condition", columns, by_task if len(tasks) > 1 else []),
        Table("Failures by reason", columns, failures),
        Table("Behaviour", columns, _transposed([_behaviour(s, rows) for s in board])),
        Table("Latency and cost", columns, _transposed([_costs(s.measures) for s in board])),
        Table("What counts as success", ("", "Rule"), [*results.rules]),
        Table("External policies", ("Policy", "Settings"), external),
        Table(
            "Infrastructure faults, all retried", ("", "Count"), [*results.infrastructure.items()]
        ),
    ]


def _reach(score: Score, names: Mapping[str, str]) -> tuple[Cell, ...]:
    bounds = "Not scored" if score.rate is None else f"{score.at_least:.0%} to {score.at_most:.0%}"
    return names[score.policy], score.uncovered or 0, score.out_of_range or 0, bounds


def _comparison(each: Comparison, names: Mapping[str, str]) -> tuple[Cell, ...]:
    verdict = "The first is better."
    if each.verdict != "better":
        needed = each.trials_needed["to_separate"]
        verdict = "Not separated" + (
            f"; this gap needs about {needed:,} trials." if needed else "."
        )
        if each.low > 0:
            verdict += (
                " The range leaves out zero, but it is only an approximation. The exact test "
                "decides, and finds too few scenes here to rule out chance."
            )
        elif each.second not in each.non_inferior:
            verdict += " That does not show them to be equal."
    if each.second in each.non_inferior:
        verdict += " The second is less than 5 points worse."
    points = f"{100 * each.difference:+z.0f} ({100 * each.low:+z.0f} to {100 * each.high:+z.0f})"
    p = "< 0.001" if each.p < 0.001 else f"{each.p:.3f}"
    return names[each.first], names[each.second], points, p, verdict


def _rate(score: Score) -> Cell:
    return (
        "Not scored" if score.rate is None else Bar(score.rate, score.low, score.high, score.trials)
    )


def _behaviour(score: Score, rows: Sequence[RolloutRow]) -> dict[str, Cell | None]:
    measures = score.measures
    labels = {k: v for name in task_names() for k, v in built_in_task(name).measure_labels.items()}
    own = {name: each for name, each in (measures.model_extra or {}).items() if each is not None}
    scored = [row.measures for row in rows if row.policy == score.policy and row.scored]

    def cell(name: str, value: float) -> Cell:
        if not labels[name][1].endswith("%"):
            return format(value, labels[name][1])
        return Bar(value, total=sum(each.get(name) is not None for each in scored))

    return {
        **{f"Mean {_words(name)}": _mean(each) for name, each in score.figures.items()},
        **{labels[name][0]: cell(name, each) for name, each in own.items()},
        "Both targets of a scene": _bar(measures.paired, measures.pairs.get("paired")),
        "Same outcome when reworded": _bar(
            measures.same_when_reworded, measures.pairs.get("same_when_reworded")
        ),
        "Collisions a rollout": _mean(measures.collisions),
        **{f"Sys0 rejections: {name}": count for name, count in measures.rejections.items()},
    }


def _costs(measures: Measures) -> dict[str, Cell | None]:
    def percentiles(values: dict[str, float]) -> str:
        return " / ".join(f"{value:,.1f}" for value in values.values())

    return {
        "Latency p50 / p90 / p99 (ms)": percentiles(measures.latency_ms),
        "Requests in a batch": _mean(measures.mean_batch),
        "Duration p50 / p90 / p99 (s)": percentiles(measures.duration_s),
        "Observations a rollout": _mean(measures.observations),
        **{f"Usage: {name}": count for name, count in measures.usage.items()},
    }


def _transposed(policies: list[dict[str, Cell | None]]) -> _Rows:
    labels = dict.fromkeys(k for each in policies for k, cell in each.items() if cell is not None)
    return [
        (label, *("" if (cell := each.get(label)) is None else cell for each in policies))
        for label in labels
    ]


def _bar(estimate: Estimate | None, total: int | None) -> Bar | None:
    return Bar.of(estimate, total) if estimate else None


def _mean(value: float | None) -> str | None:
    return None if value is None else f"{value:.2f}"


def _words(name: str) -> str:
    return name.replace("_", " ")
