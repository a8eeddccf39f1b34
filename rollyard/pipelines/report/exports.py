"""The figures of a report's runs, as CSV and JSON beside its page."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

from rollyard.platform.evaluation.results import Run
from rollyard.platform.evaluation.rollout_row import RolloutRow
from rollyard.platform.evaluation.score import Score
from rollyard.platform.evaluation.trust.run_agreement import RunAgreement
from rollyard.platform.storage.location import Location

_FORMULA_STARTS = ("=", "+", "-", "@")


def export_files(
    page: Location, runs: Sequence[Run], agreements: Mapping[str, RunAgreement]
) -> dict[Location, bytes]:
    scores = [
        _score(run, each) for run in runs for each in run.results.leaderboard + run.results.results
    ]
    figures = {
        "runs": [{"run": run.name, **run.results.model_dump(mode="json")} for run in runs],
        "agreements": {title: each.model_dump(mode="json") for title, each in agreements.items()},
    }
    files = {
        "-scores.csv": _csv(scores),
        "-rollouts.csv": _csv([_rollout(run, row) for run in runs for row in run.rows]),
        "-figures.json": json.dumps(figures, indent=1).encode(),
    }
    return {page.parent / (page.name.rpartition(".")[0] + k): v for k, v in files.items()}


def _score(run: Run, score: Score) -> dict[str, Any]:
    measures = score.measures
    simple = measures.model_extra or {}
    return {
        "run": run.name,
        "env": run.results.env,
        **score.model_dump(exclude={"outcomes", "measures", "figures"}),
        **simple,
        **{f"mean_{name}": value for name, value in score.figures.items()},
        "paired": measures.paired and measures.paired.value,
        **{f"latency_ms_{name}": value for name, value in measures.latency_ms.items()},
    }


def _rollout(run: Run, row: RolloutRow) -> dict[str, Any]:
    return {
        "run": run.name,
        "episode": row.index,
        "policy": row.policy,
        "task": row.case.task,
        "scene": f"s{row.case.scene_id}",  # bare hex digits can read as a number
        "variant": row.case.variant,
        "instruction": row.instruction,
        "target": row.family,
        "outcome": row.outcome,
        "success": int(row.success) if row.scored else None,
        "withheld": row.withheld,
        "seed": row.case.seed,
        **{f"figure_{name}": value for name, value in row.figures.items()},
        "closings": row.closings,
        "collisions": row.collisions,
        "rejections": len(row.rejections),
        "observations": row.observations,
        "duration_s": row.duration,
        "median_latency_ms": round(1000 * median(row.conduct.latencies), 2),
        "detail": row.conduct.detail,
        "failure_time_s": row.failure and row.failure.time,
        "explanation": row.failure and row.failure.explanation,
    }


def _csv(rows: Sequence[Mapping[str, Any]]) -> bytes:
    """Text is quoted, so a spreadsheet that splits at semicolons finds no formula inside it."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_STRINGS)
    columns = dict.fromkeys(name for row in rows for name in row)
    writer.writerow(columns)
    writer.writerows([_as_text(row.get(name)) for name in columns] for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _as_text(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
