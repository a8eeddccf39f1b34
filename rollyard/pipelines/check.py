"""`rollyard check`"""

import copy
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from typing import Any

from pydantic import Field

from rollyard.actors.environments.environment import Environment, Opening, seeded_cases_of
from rollyard.actors.environments.names import environment_of
from rollyard.actors.policy_spec import PolicySpec
from rollyard.pipelines.evaluation.own_cameras import Pictures
from rollyard.pipelines.settings import Rendering, require_unset
from rollyard.platform.checks.findings import Findings
from rollyard.platform.checks.policies import check_policy
from rollyard.platform.checks.recordings import check_embodiment, check_episodes
from rollyard.platform.checks.rollouts import Bench, check_task, check_world
from rollyard.platform.core.embodiment import Embodiment
from rollyard.platform.core.episode import SIMULATOR, Episode
from rollyard.platform.core.errors import RollyardError, described
from rollyard.platform.core.plugins import UserClass, made, names_a_class
from rollyard.platform.core.task import Task
from rollyard.platform.core.world import World
from rollyard.platform.guests.programs.act_calls import method_of
from rollyard.platform.policies.address import public_name, split_served
from rollyard.platform.policies.user_class import Instance
from rollyard.platform.rollout.case_list import CaseList
from rollyard.platform.rollout.guards import GuardedTask, GuardedWorld
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.settings import DEFAULT_TASK, AnyTask, SceneConfig
from rollyard.platform.storage.episodes import EpisodeStore
from rollyard.platform.storage.location import locate
from rollyard.platform.storage.user_files import load_config
from rollyard.platform.worlds.gym.presets.preset import USUAL_SIZE
from rollyard.platform.worlds.gym.spec import names_gym, usual_image_size
from rollyard.platform.worlds.mujoco.renderer import renderer_of
from rollyard.platform.worlds.mujoco.world import SimWorld

_OWN_KIND = {"kind": "checked:Task"}  # any name that is not that of a built-in task


class CheckConfig(Rendering):
    """Check an Embodiment, Task, World or Policy of your own, or a store's episodes."""

    subject: Any
    """module:NAME, a policy's module:Class#CONFIG, gym:ID or a store. In Python, also the class
    or the object itself."""
    env: str = SIMULATOR
    """Where a policy is tried, named as for evaluate."""
    task: AnyTask = Field(DEFAULT_TASK, validate_default=True)
    """What a policy is tried on in sim. For a task of your own, its settings and `arguments`."""
    cases: int = Field(8, ge=2, le=1000)
    """How many to try. Of a store, every episode is read."""
    seed: int = Field(0, ge=0)


def check(config: CheckConfig | Any) -> Findings:
    """`rollyard.check(MyWorld)` is short for `rollyard.check(CheckConfig(subject=MyWorld))`."""
    config = config if isinstance(config, CheckConfig) else CheckConfig(subject=config)
    subject = _found(config)
    interface = _interface_of(subject)
    if interface != "Policy":
        require_unset(config, ["env"], f"Only a policy is tried in a world, and no {interface}")

    findings = Findings(interface=interface)
    if isinstance(subject, Embodiment):
        check_embodiment(subject, findings)
    elif isinstance(subject, Episode | EpisodeStore):
        check_episodes([subject] if isinstance(subject, Episode) else subject, findings)
    elif isinstance(subject, Environment):
        check_world(_bench(subject, config), subject.has_teacher, findings)
    elif interface == "Policy":
        _policy(subject, config, findings)
    elif interface == "Task":
        _task(_maker(subject, config.task.arguments), config, findings)
    else:
        _world(_maker(subject, {}), config, findings)
    return findings


def _found(config: CheckConfig) -> Any:
    subject = config.subject
    if not isinstance(subject, str):
        return EpisodeStore(locate(subject)) if isinstance(subject, PathLike) else subject
    if subject.startswith(("sys1:", "lerobot:", "llm:")) or split_served(subject):
        raise RollyardError(
            f"A check takes a policy only as a class of your own, and {public_name(subject)} is "
            "none. Try it with `rollyard evaluate --policy POLICY --trials 1 --out FOLDER`."
        )
    if names_gym(subject):
        return environment_of(subject, renderer=config.renderer)
    if names_a_class(subject):
        found = UserClass(subject).find()
        is_policy = isinstance(found, type) and _interface_of(found) == "Policy"
        return PolicySpec.parse(subject) if is_policy else found
    if names_a_class(subject.partition("#")[0]):
        return PolicySpec.parse(subject)  # its module may import only in another Python
    return EpisodeStore(locate(subject))


def _interface_of(subject: Any) -> str:
    kind = subject if isinstance(subject, type) else type(subject)
    if isinstance(subject, Episode | EpisodeStore):
        return "Episode"
    if isinstance(subject, Embodiment):
        return "Embodiment"
    if issubclass(kind, Task | World | Environment):
        return "Task" if issubclass(kind, Task) else "World"
    if kind is PolicySpec or method_of(kind):
        return "Policy"
    raise RollyardError(
        f"{kind.__name__} is none of the five interfaces. Give a subclass of rollyard.Task or "
        "rollyard.World, a class with `decide` or `act`, a rollyard.Embodiment, or episodes."
    )


def _maker(subject: Any, arguments: dict[str, Any]) -> Callable[[], Any]:
    """Several checks compare two instances, so an object is copied."""
    if isinstance(subject, type):
        return partial(made, subject, subject.__name__, **arguments)
    try:
        copy.deepcopy(subject)
    except Exception as error:  # the user's code may raise anything
        raise RollyardError(
            f"Cannot copy the object: {described(error)}. Give its class."
        ) from None
    return partial(copy.deepcopy, subject)


@dataclass(frozen=True)
class _CasesOf(CaseList):
    """Of a task that need have no name to be imported by."""

    make: Callable[[], Task] = field(kw_only=True)

    def tasks(self) -> dict[str, Task]:
        return {self.conditions[0].task.name: GuardedTask(self.make())}


def _task(make: Callable[[], Any], config: CheckConfig, findings: Findings) -> None:
    if findings.attempt("it is a whole task", lambda: GuardedTask(make())):
        given = config.task.model_dump(include=config.task.model_fields_set - {"kind"})
        settings = load_config(SceneConfig, None, {"seed": config.seed, "task": given | _OWN_KIND})
        listed = _CasesOf((settings,), "check", make=make)
        draw = partial(listed.cases, Catalogue(), range(config.cases))
        check_task(make(), draw, partial(_simulator, listed, config), findings)


def _world(make: Callable[[], Any], config: CheckConfig, findings: Findings) -> None:
    if not findings.attempt("it is a whole world", lambda: GuardedWorld(make()).close()):
        return
    with closing(make()) as world:
        seeded = seeded_cases_of(GuardedWorld(world), "check", "evaluate", config.seed, "test")
        has_teacher = type(world).teach is not World.teach
    cases = seeded.cases(Catalogue(), range(config.cases))
    check_world(Bench(lambda: GuardedWorld(make()), cases), has_teacher, findings)


def _policy(subject: Any, config: CheckConfig, findings: Findings) -> None:
    if config.env.startswith(("world:", "real:")):
        raise RollyardError(f"A check tries a policy in a simulator, not in {config.env}. Use sim.")
    size = usual_image_size(config.env)
    if isinstance(subject, PolicySpec):
        size = Pictures.of(subject, usual=size).size
    environment = environment_of(config.env, image_size=size, renderer=config.renderer)
    check_policy(partial(_instance, subject), _bench(environment, config, size), findings)


def _instance(subject: Any) -> Instance:
    if not isinstance(subject, PolicySpec):
        return Instance(_maker(subject, {})())
    made_of = subject.policy_class("cpu")
    try:
        return made_of.instance()
    except RollyardError:
        raise
    except Exception as error:  # the user's code may raise anything
        raise made_of.refusal(described(error)) from error


def _bench(environment: Environment, config: CheckConfig, size: int = USUAL_SIZE) -> Bench:
    scene = SceneConfig(seed=config.seed, task=config.task).model_copy(update={"image_size": size})
    listed = CaseList((scene,), "check")
    source = environment.seeded_cases("evaluate", config.seed, "test") or listed
    opening = Opening(partial(_simulator, listed, config), config.renderer, "cpu")
    return Bench(partial(environment.open, opening), source.cases(Catalogue(), range(config.cases)))


def _simulator(cases: CaseList, config: CheckConfig) -> World:
    return SimWorld(Catalogue(), renderer_of(config.renderer), cases.tasks())
