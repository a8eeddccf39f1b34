"""`rollyard evaluate`"""

from collections.abc import Sequence
from functools import cache, partial
from typing import Annotated, Self

from pydantic import (
    Field,
    model_validator,
)

from rollyard.actors.environments.learned import Learned
from rollyard.actors.environments.names import environment_of
from rollyard.actors.policy_server import Serving
from rollyard.actors.policy_spec import PolicySpec
from rollyard.actors.rollout_worker import RolloutJob
from rollyard.pipelines.evaluation.adding import Lineup, complete_parts
from rollyard.pipelines.evaluation.own_cameras import Pictures, own_cameras
from rollyard.pipelines.evaluation.policy_ledger import PolicyLedger
from rollyard.pipelines.evaluation.run_cases import run_cases
from rollyard.pipelines.evaluation.run_look import require_same_look
from rollyard.pipelines.evaluation.run_policies import policies_of, policy_info, require_drivers
from rollyard.pipelines.evaluation.tracking import require_wandb, send_to_wandb
from rollyard.pipelines.evaluation.trust import Evidence
from rollyard.pipelines.evaluation.withheld import rows_to_score
from rollyard.pipelines.parts_job import fill, manifest_of
from rollyard.pipelines.renderer_choice import with_renderer
from rollyard.pipelines.settings import Rollouts
from rollyard.platform.core.config import Count, OneOrMany
from rollyard.platform.core.dressing import LookName
from rollyard.platform.core.episode import FAULTS, SIMULATOR, Conduct
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.progress import console, warn
from rollyard.platform.core.scene import Engine
from rollyard.platform.evaluation.results import RESULTS, Results, results_of
from rollyard.platform.evaluation.rollout_row import RolloutRow
from rollyard.platform.policies.address import PolicyName
from rollyard.platform.records.controls import INTERVAL
from rollyard.platform.rollout.rules import Rules
from rollyard.platform.scenes.settings import AnyTask
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.store import Store
from rollyard.platform.worlds.gym.spec import usual_image_size
from rollyard.platform.worlds.mujoco.render_backend import drawn_by


class EvaluateConfig(Rollouts, Rules):
    """Run policies in simulation, in an environment, in a world model or on a real arm."""

    policy: Annotated[tuple[PolicyName, ...], OneOrMany] = Field(min_length=1)
    """One or more of teacher, sys1:reference, sys1:DIR, module:Class[#CONFIG], lerobot:DIR,
    ws://HOST:PORT[#MAPPING] and llm:CONFIG. Any of +bias=M, +noise=M and +delay=S may follow each.
    To add one to a finished run, name it after the run's own."""
    env: str = "sim"
    """sim, world:DIR, real:RIG.yaml, gym:ID[#CONFIG], a World of your own as module:Class, or a
    benchmark: metaworld:TASK, libero:SUITE, robosuite:TASK, aloha:TASK or pusht."""
    out: Location
    """The run to write, finish or grow."""
    task: Annotated[tuple[AnyTask, ...], OneOrMany] = ()
    """Names from `rollyard tasks`, or module:Class. By default, pick."""
    suite: str = "basic"
    """basic, study, abstain, pilot, real, or a YAML file."""
    trials: Count | None = None
    """Rollouts for each policy, spread over the suite. By default, the whole suite, or
    50 for each task of an environment."""
    seed: int = 0
    engine: Engine = "mujoco"
    judge: Location | None = None
    """A checkpoint of `train judge`, in place of the one that a world model carries."""
    views: int | None = Field(None, ge=2, le=3)
    """By default each policy gets what it was trained on or asks for, or 2."""
    image_size: int | None = Field(None, ge=32, le=512, multiple_of=16)
    """By default each policy gets what it was trained on or asks for, or else the benchmark's own
    size, or 96."""
    look: LookName | None = None
    """Of Rollyard's own scenes. By default what the checkpoints were trained on, or plain."""
    starts: Location | None = None
    """Episodes whose cases and first frames a world model begins from, in place of the suite's."""
    calibration: Location | None = None
    """The output of calibrate, for the trust card. By default, the one in the model's folder."""
    paired: Location | None = None
    """A run of some of the same cases in the reference world, to correct the model's rates."""
    keep_learned: bool = False
    """Also score the scenes that a Sys1 or the world model was trained on."""
    attended: bool = False
    """On a rig's twin, prompt the operator as on a real rig."""
    wandb: str | None = Field(None, pattern=r"^([\w.-]+/)?[\w. -]+$")
    """A Weights & Biases project, or ENTITY/PROJECT, to send the results to."""

    report: bool = False
    """Also write the run's report.html, as `rollyard report` does."""

    @model_validator(mode="after")
    def _fits_its_world(self) -> Self:
        on_rig = self.env.startswith("real:")
        if on_rig and self.engine != "mujoco":
            raise ValueError("a rig's arm is a Rizon. Leave --engine out.")
        if on_rig and self.track != "deployment" and "track" in self.model_fields_set:
            raise ValueError("a rig never waits for a policy. Leave --track out.")
        if on_rig and (self.look or self.renderer == "warp"):
            flag = "--look" if self.look else "--renderer"
            raise ValueError(f"a rig's cameras see what is there. Leave {flag} out.")
        if on_rig and self.workers == 0:
            raise ValueError("a rig's watchdog needs a process of its own. Leave --workers out.")
        if self.attended and not on_rig:
            raise ValueError("--attended is for a rig. Add --env real:RIG.yaml.")
        for name in ("judge", "starts", "calibration", "paired"):
            if not self.env.startswith("world:") and getattr(self, name):
                raise ValueError(f"--{name} is for a world model. Add --env world:DIR.")
        for name in ("suite", "task", "objects", "views", "image_size", "look"):
            if self.starts and getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"--starts gives the cases. Leave --{name.replace('_', '-')} out.")
        return self


_PAID_CASES_PER_PART = 4  # an interrupted part is paid for again
_LINES_SHOWN = 5


def evaluate(config: EvaluateConfig) -> Results:
    if config.wandb:
        require_wandb()
    if config.env.startswith("real:"):
        from rollyard.pipelines.robot.evaluate import evaluate_on_rig

        results = evaluate_on_rig(config)
    else:
        results = _evaluate(config)
    if config.wandb:
        send_to_wandb(config.wandb, Store(config.out), results)
    if config.report and Store(config.out).manifest.finished:
        from rollyard.pipelines.report.page import ReportConfig, report

        page = report(ReportConfig(paths=(config.out,)))
        console.print(*page.answer, f"The report is {page.report}", sep="\n")
    return results


def _evaluate(config: EvaluateConfig) -> Results:
    policies, usual = policies_of(config), usual_image_size(config.env)
    lineup = Lineup.of(config.out, policies)
    cards = [card for each in policies if (card := each.card)]
    founders = [card for each in policies if each.name in lineup.founders and (card := each.card)]
    size = config.image_size or max((each.view_size for each in founders), default=usual)
    world_at = cache(
        partial(environment_of, config.env, config.judge, config.starts, renderer=config.renderer)
    )
    world = world_at(size)
    is_drawn = config.env == SIMULATOR or (isinstance(world, Learned) and not config.starts)
    models = [*cards, world.card] if isinstance(world, Learned) else cards
    trained = [each.data.drawn_by for each in models if is_drawn]
    config = with_renderer(config, config.out, trained, "these checkpoints' episodes")
    if any(each.kind == "teacher" for each in policies):
        world.require_teacher()
    evidence = None
    if isinstance(world, Learned):
        _require_imaginable(policies, config)
        evidence = Evidence.find(world, config.calibration, config.paired)

    infos = [policy_info(each, world.native_is_privileged) for each in policies]
    chosen = run_cases(config, world, cards, founders)
    if evidence and evidence.paired:
        require_same_look(evidence.paired, chosen.settings.get("look"), drawn_by(config.renderer))
    require_drivers(policies, chosen.robot, config.geometry)
    wanted = {x.name: Pictures.of(x, config.views, config.image_size, usual) for x in policies}
    own = own_cameras(wanted, chosen.cases, world, world_at, size)
    settings = chosen.settings | ({"own_cameras": {x: vars(wanted[x]) for x in own}} if own else {})

    digests = chosen.digests | world.digests | {each.name: each.identity for each in infos}
    manifest = manifest_of("run", "evaluate", config, digests, **settings, **lineup.settings)
    manifest = manifest.model_copy(update={"packages": world.packages})
    rules = Rules(**{name: getattr(config, name) for name in Rules.model_fields})
    job = RolloutJob(
        store=config.out,
        cases=chosen.cases,
        policies=policies,
        environment=world,
        serving=Serving.of(config, chosen.engine, rules),
        worlds=config.worlds,
        backend=config.renderer,
        own=own,
    )

    enlarged = max([size, *(each.size for each in own.values())]) / size
    per_part = int(chosen.per_part / enlarged**2) or 1
    largest = per_part // len(policies) or 1
    # A part's policies take turns, and a network needs a whole batch in each turn.
    if evidence or any(each.card for each in policies):
        largest = max(largest, min(config.worlds, per_part))
    if any(each.llm for each in policies):
        largest = min(largest, _PAID_CASES_PER_PART)
    with open_output(config.out, lineup.so_far(manifest)) as output:
        ledger = PolicyLedger(output, config.same_policy)
        output.forget_policies(lineup.added)
        known = [each for each in policies if each.name in lineup.stored]
        ledger.require_same(known, job.serving, config.address)
        output.add_files(chosen.files)
        output.require_at_most(chosen.count)
        complete_parts(output, config, manifest, job, ledger)
        label = f"evaluate in {config.env.partition(':')[0]}"
        fill(
            output, config, label, chosen.count, largest, ledger.guard(job.run), job.reads, job.few
        )

        rows = rows_to_score(output, policies, evidence, config.keep_learned)
        results = results_of(Store(config.out), rows, chosen.by_object, infos)
        results.trust = evidence.card(rows, results.policies) if evidence else None
        output.add_files({RESULTS: results.model_dump_json(indent=1).encode()})
        output.finish()
    _warn_of_faults(rows)
    doubts = evidence.warnings(results.trust, rows) if evidence and results.trust else []
    for notice in results.notices + doubts:
        warn(notice)
    return results


def _warn_of_faults(rows: Sequence[RolloutRow]) -> None:
    faults: dict[tuple[str, str], list[Conduct]] = {}
    for row in (each for each in rows if each.outcome in FAULTS):
        faults.setdefault((row.policy, row.outcome), []).append(row.conduct)
    for (policy, fault), found in faults.items():
        first = f"{found[0].detail}\n{found[0].printed}".rstrip()
        warn(f"{policy}: {len(found)} of its rollouts ended as {fault}. The first: {first}")

    last = {row.policy: row.conduct.printed for row in rows if row.conduct.printed}
    for policy in last.keys() - {name for name, _ in faults}:
        lines = "\n".join(last[policy].splitlines()[-_LINES_SHOWN:])
        console.print(f"{policy} last printed this. `rollyard report` has each rollout's.\n{lines}")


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
