"""The cases of a run: drawn for a suite, or those of stored episodes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from rollyard.actors.world_spec import WorldSpec
from rollyard.models.card import Cameras, Card
from rollyard.pipelines.data.scene_inputs import prepare_scenes
from rollyard.platform.core.case import FROM_OUTSIDE, VIEWS, Engine, TroubleKind
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.imported import ImportedRobot
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.rollout.case_list import CaseList, FixedCases
from rollyard.platform.rollout.suite import Condition, Suite, load_suite
from rollyard.platform.storage.episodes import episodes_per_part
from rollyard.platform.storage.starts import Starts
from rollyard.platform.storage.store import Store
from rollyard.platform.tasks.pick.settings import SceneConfig, TaskConfig

if TYPE_CHECKING:
    from rollyard.pipelines.evaluation.evaluate import EvaluateConfig


@dataclass(frozen=True)
class RunCases:
    cases: CaseList | FixedCases
    count: int
    per_part: int
    suite: Suite
    engine: Engine
    settings: dict[str, Any]  # what the command's own turned out to mean
    digests: dict[str, str]
    files: dict[str, bytes]
    robot: ImportedRobot | None = None


def run_cases(config: "EvaluateConfig", world: WorldSpec, policies: Sequence[Card]) -> RunCases:
    return _stored(config, world) if config.starts else _drawn(config, world, policies)


def _drawn(config: "EvaluateConfig", world: WorldSpec, policies: Sequence[Card]) -> RunCases:
    suite, cards = load_suite(config.suite), [world.card] if world.card else policies
    views = config.views or max((len(each.data.views) for each in cards), default=2)
    size = config.image_size or max((each.data.image_size for each in cards), default=96)
    if world.card:
        require_no_troubles(suite, FROM_OUTSIDE, "a world model cannot do")
        if not world.card.knows(""):
            raise RollyardError(
                f"{world.checkpoint} has learned only imported robots, which no suite has. Give "
                "their episodes as --starts."
            )
        world.require_cameras([Cameras(views=VIEWS[:views], image_size=size)])

    cameras = {"views": views, "image_size": size}
    shared = {"seed": config.seed, "engine": config.engine, **cameras}
    conditions = tuple(
        SceneConfig.model_validate(shared | {"split": each.split, "task": each.task})
        for each in suite.conditions
    )
    cases = CaseList(conditions, "evaluate", variants=suite.variants, kit=suite.kit)
    inputs = prepare_scenes(cases, config.objects)
    definition = suite.model_dump(
        mode="json", exclude={"scenes"} if suite.kit else {"scenes", "kit"}
    )
    return RunCases(
        cases=replace(cases, salt=stable_id(definition, shared, inputs.digests)),
        count=config.trials or suite.size,
        per_part=episodes_per_part(views, size),
        suite=suite,
        engine=config.engine,
        settings=definition | cameras,
        digests=inputs.digests,
        files=inputs.files,
    )


def _stored(config: "EvaluateConfig", world: WorldSpec) -> RunCases:
    assert config.starts
    store, cases = Store(config.starts), Starts(config.starts, world.image_size).cases
    store.require_finished()
    if (config.trials or 0) > len(cases):
        raise RollyardError(
            f"{config.starts} has {len(cases)} cases that a world model can begin from. "
            "Lower --trials."
        )

    cameras = [Cameras.of(each.scene.rig) for each in cases]
    world.require_robot(cases)
    world.require_cameras(cameras)
    tasks = dict.fromkeys(each.task for each in cases)
    return RunCases(
        cases=FixedCases(cases),
        count=config.trials or len(cases),
        per_part=episodes_per_part(len(cameras[0].views), cameras[0].image_size),
        suite=Suite(conditions=tuple(Condition(task=TaskConfig(name=name)) for name in tasks)),
        engine=cases[0].scene.engine or config.engine,
        settings={"suite": config.starts.name},
        digests={"starts": store.digest},
        files={},
        robot=cases[0].scene.robot,
    )


def require_no_troubles(suite: Suite, kinds: Sequence[TroubleKind], reason: str) -> None:
    for task in (each.task for each in suite.conditions):
        if staged := [kind for kind in kinds if task.troubles.get(kind)]:
            raise RollyardError(
                f"Task {task.name} stages {staged[0]}, which {reason}. "
                "Set its `troubles` to {}, or use --env sim."
            )
