"""`rollyard evaluate`"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from rollyard.actors.part_writers import write_parts
from rollyard.actors.rollout_worker import RolloutJob
from rollyard.actors.specs import PolicySpec, WorldSpec
from rollyard.models.card import Card
from rollyard.pipelines.configs import EvaluateConfig
from rollyard.pipelines.parts_job import fill, manifest_of
from rollyard.pipelines.scene_inputs import prepare_scenes
from rollyard.platform.errors import RollyardError
from rollyard.platform.rollout.suite import Suite, load_suite
from rollyard.platform.seeding import stable_id
from rollyard.platform.sim.task import SceneConfig
from rollyard.platform.stats.intervals import wilson_interval
from rollyard.platform.store.episodes import EpisodeStore, episodes_per_part
from rollyard.platform.store.output import open_output

RESULTS = "results.json"

_CASES_PER_PART = 32


class Score(BaseModel):
    policy: str
    task: str
    successes: int
    trials: int
    rate: float
    low: float
    high: float
    outcomes: dict[str, int]
    training_steps: int | None
    data_tag: str | None


class EvaluateResult(BaseModel):
    env: str
    results: list[Score]


def evaluate(config: EvaluateConfig) -> EvaluateResult:
    policies = tuple(PolicySpec.parse(name) for name in dict.fromkeys(config.policy))
    world, suite = WorldSpec.parse(config.env, config.judge), load_suite(config.suite)
    if world.card:
        _require_imaginable(policies, suite)

    cards = {each.name: card for each in policies if (card := each.card)}
    cameras = _cameras(config, world.card, list(cards.values()))
    scenes = tuple(
        SceneConfig(
            seed=config.seed, engine=config.engine, split=each.split, task=each.task, **cameras
        )
        for each in suite.conditions
    )
    inputs = prepare_scenes(scenes, config.objects)
    digests = (
        inputs.digests | world.digests | {k: v for p in policies for k, v in p.digests.items()}
    )
    conditions = suite.model_dump(mode="json")["conditions"]
    manifest = manifest_of("run", "evaluate", config, digests, conditions=conditions, **cameras)

    job = RolloutJob(
        store=config.out,
        scenes=scenes,
        stream="evaluate",
        salt=stable_id([each.model_dump(mode="json") for each in scenes], inputs.digests),
        policies=policies,
        world=world,
        sys0=config.sys0,
        backend=config.renderer,
        device=config.device,
    )
    with open_output(config.out, manifest) as output:
        output.add_files(inputs.files)
        largest = min(episodes_per_part(**cameras), _CASES_PER_PART) // len(policies) or 1
        write = partial(write_parts, job, config.out, needs_gpu=config.device == "cuda")
        label = "evaluate in world" if world.card else "evaluate in sim"
        fill(output, config, label, config.trials, largest, write)

        result = EvaluateResult(env=config.env, results=_scores(config.out, cards))
        output.add_files({RESULTS: result.model_dump_json(indent=1).encode()})
        output.finish()
    return result


def _require_imaginable(policies: Sequence[PolicySpec], suite: Suite) -> None:
    if any(each.kind == "teacher" for each in policies):
        raise RollyardError(
            "The teacher reads object poses, and a world model has none. Use --env sim."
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


def _scores(run: Path, cards: dict[str, Card]) -> list[Score]:
    """Every case has a scene of its own, so the trials are independent."""
    groups: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for info in EpisodeStore(run).infos():
        groups[info.policy, info.case.task][info.outcome.value] += 1

    scores = []
    for (policy, task), outcomes in groups.items():
        successes, trials, card = outcomes["success"], outcomes.total(), cards.get(policy)
        low, high = wilson_interval(successes, trials)
        scores.append(
            Score(
                policy=policy,
                task=task,
                successes=successes,
                trials=trials,
                rate=successes / trials,
                low=low,
                high=high,
                outcomes=dict(outcomes.most_common()),
                training_steps=card.steps if card else None,
                data_tag=card.data.data_tag if card else None,
            )
        )
    return scores
