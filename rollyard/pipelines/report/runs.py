"""The report's section on an evaluation run."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from rollyard.pipelines.report.blocks import Figure, Gallery, Listed, Section, Table
from rollyard.pipelines.report.episodes import episode_figure, failure_words, varied
from rollyard.pipelines.report.rig import rig_notices, stops_table
from rollyard.pipelines.report.run_tables import run_tables
from rollyard.pipelines.report.trust import trust_plots, trust_tables
from rollyard.pipelines.report.words import outcome_words, tone_of
from rollyard.platform.evaluation.results import PolicyInfo, Results, Run
from rollyard.platform.evaluation.rollout_row import RolloutRow
from rollyard.platform.evaluation.two_runs import misjudged
from rollyard.platform.storage.episodes import EpisodeStore

_GATE = 0.8  # in distribution, before a policy goes to a real arm
_GENERATED = "After the first frame, these videos are generated, and a learned judge scores them."


def run_section(run: Run, neighbours: Sequence[Run], examples: int, videos: int) -> Section:
    results, manifest = run.results, run.store.manifest
    names, figure = names_of(results), figures_of(run)
    examples_title = "World-model rollouts" if results.trust else "Examples"

    shown = varied(run.rows, lambda row: (row.policy, row.outcome), examples)
    contrasts = _contrasts(run)[: examples // 2]
    notices, tables, plots = _weak(results, names), run_tables(results, run.rows, names), []
    tables.append(_rejections(run, names))
    if trust := results.trust:
        notices = [_GENERATED, *trust.notices, *_flattery(run, neighbours, names)]
        tables += trust_tables(trust)
        plots = [*trust_plots(trust.calibration)] if trust.calibration else []
    if rig := results.rig:
        notices = rig_notices(rig)
        tables.append(stops_table(rig))
    return Section(
        f"{place_of(results)}: {run.store.root.name}",
        f"Suite {manifest.config['suite']} ({results.suite_digest[:12]}), seed {manifest.seed}, "
        f"{results.track} track, geometry {results.geometry}"
        f"{', realistic look' if results.look == 'realistic' else ''}"
        f"{', drawn by Warp' if results.drawn_by == 'warp' else ''}. "
        "Brackets hold the range in which a true rate lies with 95% confidence.",
        [*results.notices, *notices],
        tables,
        [
            *plots,
            Gallery("One case, two policies", [[*map(figure, pair)] for pair in contrasts]),
            Gallery(examples_title, [[figure(i)] for i in shown]),
        ],
        _listing(run, figure, names, videos),
    )


def figures_of(run: Run) -> Callable[[int], Figure]:
    """Gives a rollout's video and words, by its index."""
    names, episodes = names_of(run.results), EpisodeStore(run.store.root, labelled=False)

    @cache
    def figure(index: int) -> Figure:
        row = run.rows[index]
        label = names[row.policy] + ", not scored" * bool(row.withheld)
        return episode_figure(episodes[index], label)

    return figure


def place_of(results: Results) -> str:
    if results.rig:
        return "On the twin" if results.rig.twin else "On the real arm"
    if results.trust:
        return "In the world model"
    return "In simulation" if results.env == "sim" else f"In {results.env}"


def names_of(results: Results) -> dict[str, str]:
    def label(policy: PolicyInfo, name: str) -> str:
        notes = ["privileged"] * policy.privileged + [policy.settings.get("mode")]
        return name + "".join(f" ({note})" for note in notes if note)

    short = {
        each.name: label(each, f"sys1:{each.name[5:].rstrip('/').rpartition('/')[2]}")
        if each.name.startswith("sys1:")
        else label(each, each.name)
        for each in results.policies
    }
    if len(set(short.values())) == len(short):
        return short
    return {each.name: label(each, each.name) for each in results.policies}


def _rejections(run: Run, names: Mapping[str, str]) -> Table:
    """For each policy and reason, the first."""
    firsts: dict[tuple[str, str], tuple[int, str]] = {}
    counts = Counter((row.policy, each) for row in run.rows for each in row.rejections)
    for row in run.rows:
        for reason, words in zip(row.rejections, row.conduct.rejections, strict=False):
            firsts.setdefault((row.policy, reason), (row.index, words))
    rows = [(names[key[0]], counts[key], *first) for key, first in firsts.items()]
    return Table("Why Sys0 rejected plans", ("Policy", "Plans", "Episode", "The first"), rows)


def _contrasts(run: Run) -> list[tuple[int, int]]:
    """A success and a failure of one case, taking each policy's kinds of failure in turn."""
    scored = [row for row in run.rows if row.scored]
    passed = {row.case.id: row.index for row in reversed(scored) if row.success}
    failed = [row for row in scored if not row.success and row.case.id in passed]
    order = varied(failed, lambda row: (row.policy, row.outcome), len(failed))
    return [(passed[failed[i].case.id], failed[i].index) for i in order]


def _listing(
    run: Run, figure: Callable[[int], Figure], names: Mapping[str, str], most: int
) -> list[Listed]:
    filmed = set(varied(run.rows, lambda row: (row.policy, row.case.task, row.outcome), most))
    return [
        Listed(
            policy=names[row.policy],
            task=row.case.task,
            outcome="Not scored" if row.withheld else outcome_words(row.outcome),
            tone=tone_of("unjudged" if row.withheld else row.outcome),
            instruction=row.instruction,
            why=_why(row),
            detail=f"Episode {row.index}, {row.duration:.1f} s."
            + "".join(f" {each}." for each in row.conduct.rejections[-3:]),
            printed=row.conduct.printed if row.index in filmed else "",
            video=Figure(figure(row.index).image, "") if row.index in filmed else None,
        )
        for row in run.rows
    ]


def _why(row: RolloutRow) -> str:
    reasons = [failure_words(row.failure)] if row.failure and not row.withheld else []
    if row.outcome == "rejected":
        reasons += [f"Sys0 rejected its last plan. {x}." for x in row.conduct.rejections[-1:]]
    return " ".join([*reasons, row.conduct.detail]).strip()


def _flattery(run: Run, neighbours: Sequence[Run], names: Mapping[str, str]) -> list[str]:
    return [
        f"This world model {'flatters' if (score.rate or 0) > (true.rate or 0) else 'underrates'} "
        f"{names[score.policy]} on {score.task}: {score.rate:.0%} here, against a true "
        f"{true.rate:.0%} in simulation."
        for other in neighbours
        if other.results.env == "sim"
        for score, true in misjudged(other, run)
    ]


def _weak(results: Results, names: Mapping[str, str]) -> list[str]:
    infos = {each.name: each for each in results.policies}
    return [
        f"{names[score.policy]} is a weak policy: its true score is {score.successes} of "
        f"{score.trials}, after {info.training_steps:,} training steps on {info.data_tag} data. "
        f"The gate for a real arm is about {_GATE:.0%} in distribution."
        for score in results.leaderboard
        if (info := infos[score.policy]).training_steps
        and score.rate is not None
        and score.rate < _GATE
    ]
