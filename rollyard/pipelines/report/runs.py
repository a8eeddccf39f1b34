"""The report's section on an evaluation run."""

from collections.abc import Sequence

from rollyard.pipelines.evaluate import RESULTS, EvaluateResult, Score
from rollyard.pipelines.report.blocks import Bar, Gallery, Section, Table
from rollyard.pipelines.report.episodes import episode_figure, varied
from rollyard.platform.store.episodes import EpisodeStore
from rollyard.platform.store.store import Store

_GATE = 0.8  # in distribution, before a policy goes to a real arm
_UNCALIBRATED = (
    "After the first frame, these videos are generated, and a learned judge scores them. Neither "
    "has been calibrated against the simulator, so this rate is no evidence of real skill."
)


def short_name(policy: str) -> str:
    kind, colon, path = policy.partition(":")
    return f"{kind}{colon}{path.rstrip('/').rpartition('/')[2]}" if kind == "sys1" else policy


def run_section(store: Store, neighbours: Sequence[Store], examples: int) -> Section:
    result = _result_of(store)
    in_sim = result.env == "sim"
    names = {each.policy: short_name(each.policy) for each in result.results}
    if len(set(names.values())) < len(names):
        names = {policy: policy for policy in names}

    rows = [
        (
            names[each.policy],
            each.task,
            f"{each.successes} / {each.trials}",
            Bar(each.rate, each.low, each.high),
            ", ".join(
                f"{k.replace('_', ' ')} {v}" for k, v in each.outcomes.items() if k != "success"
            ),
        )
        for each in result.results
    ]
    table = Table(
        "Success", ("Policy", "Task", "Successes", "Rate, 95% interval", "Failures"), rows
    )

    episodes = EpisodeStore(store.root)
    shown = varied(episodes.summaries(), lambda each: (each.policy, each.outcome), examples)
    figures = [episode_figure(each, names[each.info.policy]) for each in map(episodes.load, shown)]

    weak = [
        _weak(names[s.policy], s) for s in result.results if s.training_steps and s.rate < _GATE
    ]
    return Section(
        f"{'In simulation' if in_sim else 'In the world model'}: {store.root.name}",
        f"Suite {store.manifest.config['suite']}, seed {store.manifest.seed}. Wilson intervals.",
        weak if in_sim else [_UNCALIBRATED, *_beside_the_simulator(result, neighbours)],
        [table],
        [Gallery("Rollouts" if in_sim else "World-model rollouts", [[each] for each in figures])],
    )


def _result_of(store: Store) -> EvaluateResult:
    store.require_finished()
    return EvaluateResult.model_validate_json(store.file(RESULTS).read_bytes())


def _beside_the_simulator(imagined: EvaluateResult, neighbours: Sequence[Store]) -> list[str]:
    runs = [_result_of(each) for each in neighbours if each.manifest.kind == "run"]
    true = {(s.policy, s.task): s for run in runs if run.env == "sim" for s in run.results}
    return [
        f"This world model {'flatters' if score.rate > real.rate else 'underrates'} "
        f"{short_name(score.policy)}: {score.rate:.0%} here, against a true {real.rate:.0%} in "
        "simulation."
        for score in imagined.results
        if (real := true.get((score.policy, score.task)))
        and (score.low > real.high or score.high < real.low)
    ]


def _weak(name: str, score: Score) -> str:
    return (
        f"{name} is a weak policy: its true score on {score.task} is {score.successes} of "
        f"{score.trials}, after {score.training_steps:,} training steps on {score.data_tag} data. "
        "Minutes of training show that the loop works; they do not teach a reliable grasp."
    )
