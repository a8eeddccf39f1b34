"""`rollyard evaluate`"""

from collections.abc import Sequence

from rollyard.actors.policy_server import Serving
from rollyard.actors.policy_spec import PolicySpec
from rollyard.actors.rollout_worker import RolloutJob
from rollyard.actors.world_spec import WorldSpec
from rollyard.pipelines.configs.evaluation import EvaluateConfig
from rollyard.pipelines.parts_job import fill, manifest_of
from rollyard.pipelines.robot.evaluate import evaluate_on_rig
from rollyard.pipelines.run_cases import run_cases
from rollyard.pipelines.run_policies import policies_of, policy_info
from rollyard.pipelines.trust import Evidence
from rollyard.platform.contracts.episode import FAULTS
from rollyard.platform.contracts.imported import Body
from rollyard.platform.errors import RollyardError
from rollyard.platform.exchange import advice
from rollyard.platform.progress import warn
from rollyard.platform.records.controls import INTERVAL
from rollyard.platform.rollout.rules import Rules
from rollyard.platform.scores.results import RESULTS, Results, results_of
from rollyard.platform.scores.rollout_row import RolloutRow, read_rows
from rollyard.platform.store.output import open_output
from rollyard.platform.store.store import Store

_PAID_CASES_PER_PART = 4  # an interrupted part is paid for again


def evaluate(config: EvaluateConfig) -> Results:
    if config.env.startswith("real:"):
        return evaluate_on_rig(config)

    policies = policies_of(config)
    world = WorldSpec.parse(config.env, config.judge, config.starts)
    evidence = None
    if world.card:
        _require_imaginable(policies, config)
        evidence = Evidence.find(world, config.calibration, config.paired)

    infos = [policy_info(each) for each in policies]
    chosen = run_cases(config, world, [card for each in policies if (card := each.card)])
    if chosen.robot:
        _require_drivers(policies, config, chosen.robot.body)
    digests = chosen.digests | world.digests | {each.name: each.identity for each in infos}
    manifest = manifest_of("run", "evaluate", config, digests, **chosen.settings)
    rules = Rules(**{name: getattr(config, name) for name in Rules.model_fields})
    job = RolloutJob(
        store=config.out,
        cases=chosen.cases,
        policies=policies,
        world=world,
        serving=Serving.of(config, chosen.engine, rules),
        worlds=config.worlds,
        backend=config.renderer,
    )

    largest = chosen.per_part // len(policies) or 1
    # A part's policies take turns, and a network needs a whole batch in each turn.
    if world.card or any(each.card for each in policies):
        largest = max(largest, min(config.worlds, chosen.per_part))
    if any(each.llm for each in policies):
        largest = min(largest, _PAID_CASES_PER_PART)
    with open_output(config.out, manifest) as output:
        output.add_files(chosen.files)
        label = "evaluate in world" if world.card else "evaluate in sim"
        fill(output, config, label, chosen.count, largest, job.run, job.reads)

        rows = read_rows(config.out)
        results = results_of(Store(config.out), rows, chosen.suite, infos)
        results.trust = evidence.card(rows, infos) if evidence else None
        output.add_files({RESULTS: results.model_dump_json(indent=1).encode()})
        output.finish()
    _warn_of_faults(rows)
    for notice in results.trust.notices if results.trust else ():
        warn(notice)
    return results


def _warn_of_faults(rows: Sequence[RolloutRow]) -> None:
    details: dict[tuple[str, str], list[str]] = {}
    for row in (each for each in rows if each.outcome in FAULTS):
        details.setdefault((row.policy, row.outcome), []).append(row.conduct.detail)
    for (policy, fault), found in details.items():
        warn(f"{policy}: {len(found)} of its rollouts ended as {fault}. The first: {found[0]}")


def _require_drivers(policies: Sequence[PolicySpec], config: EvaluateConfig, body: Body) -> None:
    """Of an imported robot, which has neither kinematics nor calibrated cameras here."""
    if config.geometry != "G0":
        raise RollyardError("Imported cameras have no calibration. Leave --geometry out.")
    for each in policies:
        if not body.action and each.kind not in ("sys1", "class"):
            raise RollyardError(f"{each.name} cannot drive {body}. Give sys1:DIR or module:Class.")
        if body.action and (each.kind != "class" or each.handicap.bias or each.handicap.noise):
            poses = "  action: []" if body.poses else f"  action: []\n{advice.ARM}"
            raise RollyardError(
                f"{each.name} works on waypoints, and {body} takes its data set's own actions. "
                "Give a module:Class that answers with rollyard.Plan.of_actions(rows). Or, for a "
                f"world model that waypoints drive, import and train with this --mapping:\n{poses}"
            )


def _require_imaginable(policies: Sequence[PolicySpec], config: EvaluateConfig) -> None:
    if name := next((each.name for each in policies if each.privileged), None):
        raise RollyardError(
            f"{name} reads object poses, and a world model has none. Use --env sim."
        )
    if config.sys0.replan_steps % INTERVAL:
        raise RollyardError(
            f"A world model makes {INTERVAL} frames at once. Set sys0.replan_steps to a multiple "
            "of that."
        )
