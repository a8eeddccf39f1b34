"""`rollyard evaluate`"""

from collections.abc import Sequence
from dataclasses import replace

from rollyard.actors.policy_server import Serving
from rollyard.actors.policy_spec import PolicySpec
from rollyard.actors.rollout_worker import RolloutJob
from rollyard.actors.world_spec import WorldSpec
from rollyard.models.card import Card
from rollyard.pipelines.configs import EvaluateConfig
from rollyard.pipelines.parts_job import fill, manifest_of
from rollyard.pipelines.scene_inputs import prepare_scenes
from rollyard.platform.contracts.episode import FAULTS
from rollyard.platform.errors import RollyardError
from rollyard.platform.progress import warn
from rollyard.platform.rollout.rules import Rules
from rollyard.platform.rollout.suite import Suite, load_suite
from rollyard.platform.scores.results import RESULTS, PolicyInfo, Results, results_of
from rollyard.platform.scores.rollout_row import RolloutRow, read_rows
from rollyard.platform.seeding import stable_id
from rollyard.platform.sim.case_list import CaseList
from rollyard.platform.sim.task import SceneConfig
from rollyard.platform.store.episodes import episodes_per_part
from rollyard.platform.store.output import open_output
from rollyard.platform.store.store import Store

_PAID_CASES_PER_PART = 4  # an interrupted part is paid for again


def evaluate(config: EvaluateConfig) -> Results:
    policies = tuple(PolicySpec.parse(name) for name in dict.fromkeys(config.policy))
    world, suite = WorldSpec.parse(config.env, config.judge), load_suite(config.suite)
    if world.card:
        _require_imaginable(policies, suite)
    for each in policies:
        if config.geometry == "G0" and each.needs_calibration:
            raise RollyardError(f"{each.name} needs the cameras' calibration. Add --geometry G1.")

    infos = [_info(each) for each in policies]
    cameras = _cameras(config, world.card, [card for each in policies if (card := each.card)])
    shared = {"seed": config.seed, "engine": config.engine, **cameras}
    conditions = tuple(
        SceneConfig.model_validate(shared | {"split": each.split, "task": each.task})
        for each in suite.conditions
    )
    cases = CaseList(conditions, "evaluate", variants=suite.variants)
    inputs = prepare_scenes(cases, config.objects)

    definition = suite.model_dump(mode="json", exclude={"scenes"})
    digests = inputs.digests | world.digests | {each.name: each.identity for each in infos}
    manifest = manifest_of("run", "evaluate", config, digests, **definition, **cameras)
    rules = Rules(**{name: getattr(config, name) for name in Rules.model_fields})
    job = RolloutJob(
        store=config.out,
        cases=replace(cases, salt=stable_id(definition, shared, inputs.digests)),
        policies=policies,
        world=world,
        serving=Serving.of(config, config.engine, rules),
        worlds=config.worlds,
        backend=config.renderer,
    )

    largest = episodes_per_part(**cameras) // len(policies) or 1
    if any(each.llm for each in policies):
        largest = min(largest, _PAID_CASES_PER_PART)
    with open_output(config.out, manifest) as output:
        output.add_files(inputs.files)
        label = "evaluate in world" if world.card else "evaluate in sim"
        fill(output, config, label, config.trials or suite.size, largest, job.run)

        rows = read_rows(config.out)
        results = results_of(Store(config.out), rows, suite, infos)
        output.add_files({RESULTS: results.model_dump_json(indent=1).encode()})
        output.finish()
    _warn_of_faults(rows)
    return results


def _info(spec: PolicySpec) -> PolicyInfo:
    card = spec.card
    return PolicyInfo(
        name=spec.name,
        identity=spec.identity,
        privileged=spec.privileged,
        training_steps=card.steps if card else None,
        data_tag=card.data.data_tag if card else None,
        recipe=spec.recipe,
        settings=spec.settings,
    )


def _warn_of_faults(rows: Sequence[RolloutRow]) -> None:
    details: dict[tuple[str, str], list[str]] = {}
    for row in (each for each in rows if each.outcome in FAULTS):
        details.setdefault((row.policy, row.outcome), []).append(row.conduct.detail)
    for (policy, fault), found in details.items():
        warn(f"{policy}: {len(found)} of its rollouts ended as {fault}. The first: {found[0]}")


def _require_imaginable(policies: Sequence[PolicySpec], suite: Suite) -> None:
    if name := next((each.name for each in policies if each.privileged), None):
        raise RollyardError(
            f"{name} reads object poses, and a world model has none. Use --env sim."
        )
    for each in suite.conditions:
        if staged := [
            k for k, share in each.task.troubles.items() if share and k != "position_error"
        ]:
            raise RollyardError(
                f"Task {each.task.name} stages {staged[0]}, which a world model cannot do. "
                "Set its `troubles` to {}, or use --env sim."
            )


def _cameras(config: EvaluateConfig, world: Card | None, policies: list[Card]) -> dict[str, int]:
    cards = [world] if world else policies
    trained = {
        "views": max((len(each.data.views) for each in cards), default=2),
        "image_size": max((each.data.image_size for each in cards), default=96),
    }
    cameras = {name: getattr(config, name) or value for name, value in trained.items()}
    if world and cameras != trained:
        raise RollyardError(f"The world model draws {trained}. Leave --views and --image-size out.")
    return cameras
