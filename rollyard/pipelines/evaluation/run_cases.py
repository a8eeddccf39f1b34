"""The cases of a run: drawn for a suite, seeded for an environment, or those of stored episodes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from rollyard.actors.environments.environment import Environment
from rollyard.actors.environments.learned import Learned
from rollyard.models.card import Cameras, Card
from rollyard.pipelines.data.scene_inputs import prepare_scenes
from rollyard.pipelines.evaluation.run_look import look_for
from rollyard.pipelines.settings import require_image_size, require_unset
from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.embodiment import Embodiment
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.scene import FROM_OUTSIDE, VIEWS, DisturbanceKind, Engine
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.rollout.case_list import CaseList, CaseSource, FixedCases, SeededCases
from rollyard.platform.rollout.suite import Suite, load_suite
from rollyard.platform.scenes.settings import SceneConfig
from rollyard.platform.storage.episodes import EpisodeStore, episodes_per_part
from rollyard.platform.storage.store import Store
from rollyard.platform.worlds.mujoco.render_backend import drawn_by

if TYPE_CHECKING:
    from rollyard.pipelines.evaluation.evaluate import EvaluateConfig

_TRIALS_A_TASK = 50  # of an environment


@dataclass(frozen=True)
class RunCases:
    cases: CaseSource
    count: int
    per_part: int
    by_object: dict[str, bool]  # as that of a Suite
    engine: Engine
    settings: dict[str, Any]  # what the command's own turned out to mean
    digests: dict[str, str] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    suite: Suite | None = None
    robot: Embodiment | None = None  # unless it is one arm under Sys0


def run_cases(
    config: "EvaluateConfig", world: Environment, policies: Sequence[Card], founders: Sequence[Card]
) -> RunCases:
    """`founders` are the checkpoints that the run was begun with, whose cameras its cases have."""
    if isinstance(world, Learned) and world.starts:
        return _stored(config, world)
    if seeded := world.seeded_cases("evaluate", config.seed, "test"):
        return _seeded(config, seeded)
    return _drawn(config, world if isinstance(world, Learned) else None, policies, founders)


def _drawn(
    config: "EvaluateConfig",
    model: Learned | None,
    policies: Sequence[Card],
    founders: Sequence[Card],
) -> RunCases:
    suite, cards = load_suite(config.suite, config.task), [model.card] if model else founders
    views = config.views or max((len(each.data.views) for each in cards), default=2)
    size = config.image_size or max((each.view_size for each in cards), default=96)
    # A rig's cameras see what is there.
    look = (
        "plain"
        if config.env.startswith("real:")
        else look_for(config.look, [model.card, *policies] if model else policies)
    )
    if model:
        require_undisturbed(suite, FROM_OUTSIDE, "a world model cannot do")
        if not (model.card.knows("") or any(x.has_servos for x in model.card.embodiments)):
            raise RollyardError(
                f"{model.checkpoint} has learned only robots that no suite has. Give their "
                "episodes as --starts."
            )
        model.require_cameras([Cameras(views=VIEWS[:views], image_size=size)])
        model.require_look(look)
        model.require_renderer(drawn_by(config.renderer))

    cameras = {"views": views, "image_size": size}
    shared = {"seed": config.seed, "engine": config.engine, **cameras}
    conditions = tuple(
        SceneConfig.model_validate(shared | {"split": each.split, "task": each.task, "look": look})
        for each in suite.conditions
    )
    cases = CaseList(conditions, "evaluate", variants=suite.variants, kit=suite.kit)
    inputs = prepare_scenes(cases, config.objects)
    if model:
        model.require_robots(inputs.samples)
    if inputs.robot and config.env.startswith("real:"):
        raise RollyardError("A rig has one arm, and this suite needs two. Use --env sim.")
    definition = suite.model_dump(
        mode="json", exclude={"scenes"} if suite.kit else {"scenes", "kit"}
    )
    return RunCases(
        # The look is no part of the salt, so that runs in two looks pair by case.
        cases=replace(cases, salt=stable_id(definition, shared, inputs.digests)),
        count=config.trials or suite.size,
        per_part=episodes_per_part(views * size**2, max(x.task.typical_frames for x in conditions)),
        by_object=suite.by_object,
        engine=config.engine,
        settings=definition | cameras | {"look": look},
        digests=inputs.digests,
        files=inputs.files,
        suite=suite,
        robot=inputs.robot,
    )


def _seeded(config: "EvaluateConfig", cases: SeededCases) -> RunCases:
    reason = f"{config.env} makes its own scenes"
    require_unset(config, ("suite", "task", "objects", "engine", "views", "look"), reason)
    require_image_size(config, cases.embodiment)
    return RunCases(
        cases=cases,
        count=config.trials or _TRIALS_A_TASK * len(cases.instructions),
        per_part=episodes_per_part(cases.embodiment.pixels, cases.frames),
        by_object=dict.fromkeys(cases.instructions, False),
        engine=config.engine,
        settings={"suite": config.env, "image_size": cases.embodiment.side},
        robot=cases.embodiment,
    )


def _stored(config: "EvaluateConfig", model: Learned) -> RunCases:
    assert model.starts
    store, cases = Store(model.starts), model.stored_cases(config.keep_learned)
    store.require_finished()
    if (config.trials or 0) > len(cases):
        raise RollyardError(
            f"{model.starts} has {len(cases)} cases that a world model can begin from. "
            "Lower --trials."
        )
    robot, *others = {each.embodiment.key: each.embodiment for each in cases}.values()
    if others:
        raise RollyardError(
            f"{model.starts} has episodes of {robot} and of {others[0]}. Give --starts one kind, "
            "which `rollyard select` can pick out."
        )
    model.require_robots(cases)
    model.require_cameras([Cameras.of(each.embodiment) for each in cases])
    if any(each.look == "realistic" for each in cases):
        model.require_look("realistic")
    if any(each.drawn_by == "warp" for each in EpisodeStore(model.starts).summaries()):
        model.require_renderer("warp")
    first = cases[0]
    return RunCases(
        cases=FixedCases(cases),
        count=config.trials or len(cases),
        per_part=episodes_per_part(first.embodiment.pixels),
        by_object=dict.fromkeys((each.task for each in cases), False),
        engine=first.scene.engine if isinstance(first, SceneCase) else config.engine,
        settings={"suite": model.starts.name},
        digests={"starts": store.digest},
        robot=first.embodiment if first.embodiment.key else None,
    )


def require_undisturbed(suite: Suite, kinds: Sequence[DisturbanceKind], reason: str) -> None:
    for task in (each.task for each in suite.conditions):
        if task.rewrite not in (None, "caveat"):
            raise RollyardError(
                f"Task {task.name} must be refused, which leaves no video to judge. Use --env sim."
            )
        if staged := [kind for kind in kinds if kind in task.staged]:
            raise RollyardError(
                f"Task {task.name} stages {staged[0]}, which {reason}. "
                "Set its `troubles` to {}, or use --env sim."
            )
