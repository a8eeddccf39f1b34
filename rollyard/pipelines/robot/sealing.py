"""From a rig's attempts and verdicts to a run like any other."""

import shlex
from dataclasses import replace

from rollyard.platform.core.episode import Episode, Outcome
from rollyard.platform.core.task import task_of
from rollyard.platform.evaluation.results import RESULTS, Results, Run, results_of
from rollyard.platform.evaluation.rig_report import RigReport, StopRow
from rollyard.platform.evaluation.rig_run import RigRun
from rollyard.platform.evaluation.rollout_row import read_rows
from rollyard.platform.storage.episodes import episodes_per_part, pack_episodes
from rollyard.platform.storage.output import Output
from rollyard.platform.storage.part import write_part
from rollyard.platform.storage.store import Store


def seal(output: Output) -> None:
    """Write the trials in the suite's order, with their verdicts. None can change after this."""
    run = RigRun(output.root)
    assert not (run.to_run or run.to_judge)
    protocol, config = run.protocol, output.manifest.config
    order = sorted(range(len(protocol.trials)), key=protocol.trials.__getitem__)

    # An earlier sealing may have been cut off, and a verdict changed since.
    for commit in [each for each in output.commits if each.entries]:
        output.drop(commit)
    size = episodes_per_part(config["views"] * config["image_size"] ** 2)
    for start in range(0, len(order), size):
        episodes = [_final(run, trial) for trial in order[start : start + size]]
        units = range(start, start + len(episodes))
        output.commit(write_part(output.root, units, pack_episodes(episodes)))

    rows = read_rows(output.root)
    results = results_of(
        Store(output.root), rows, protocol.suite.by_object, list(protocol.policies)
    )
    results.rig = _report(run, None)
    output.add_files({RESULTS: results.model_dump_json(indent=1).encode()})
    output.finish()


def results_so_far(run: RigRun) -> Results:
    """Before the run is sealed they hold no rates, so the operator and the judge stay blind."""
    if run.store.manifest.finished:
        return Run.read(run.store).results

    following = f"rollyard robot judge {shlex.quote(str(run.store.root))}"
    manifest = run.store.manifest
    return Results(
        **{name: manifest.config[name] for name in ("env", "track", "geometry")},
        suite_digest=manifest.inputs["cases"],
        results=[],
        leaderboard=[],
        comparisons=[],
        training_seeds=[],
        infrastructure={},
        policies=list(run.protocol.policies),
        rig=_report(run, "the same command again" if run.to_run else following),
    )


def _final(run: RigRun, trial: int) -> Episode:
    episode = run.episodes[run.episode_of[trial]]
    outcome = episode.info.outcome
    if ruling := run.rulings.get(trial):
        outcome = (ruling.outcome == Outcome.SUCCESS and _violation(episode)) or ruling.outcome

    voided = (each.stop for each in run.attempts if each.trial == trial and not each.counted)
    restarts = tuple(stop.cause.replace("_", " ") for stop in voided if stop)
    return replace(
        episode,
        info=episode.info.model_copy(update={"outcome": outcome}),
        conduct=episode.conduct.model_copy(update={"restarts": restarts}),
    )


def _violation(episode: Episode) -> str | None:
    case = episode.info.case
    return task_of(case).violation(case, episode.times, episode.measured.tcp[:, 0])


def _looks_successful(run: RigRun, trial: int) -> bool:
    """By a twin's physics, leaving aside the rules that a judge is not asked about."""
    episode = run.episodes.load(run.episode_of[trial], images=False)
    return run.recorded[trial] in (Outcome.SUCCESS, _violation(episode))


def _report(run: RigRun, following: str | None) -> RigReport:
    twin = run.store.manifest.config["env"].startswith("twin:")
    same = sum(
        (each.outcome == "success") == _looks_successful(run, trial)
        for trial, each in run.rulings.items()
    )
    return RigReport(
        twin=twin,
        scored_by=run.protocol.scored_by,
        trials=len(run.protocol.trials),
        to_run=len(run.to_run),
        to_judge=len(run.to_judge),
        judges=sorted({each.judge for each in run.rulings.values()}),
        judged=len(run.rulings),
        same_as_physics=same if twin and run.rulings and not following else None,
        stops=[
            StopRow(
                attempt=number,
                trial=each.trial + 1,
                cause=stop.cause,
                detail=stop.detail,
                charged=each.counted,
                braking_s=stop.braking,
            )
            for number, each in enumerate(run.attempts, 1)
            if (stop := each.stop)
        ],
        next=following,
    )
