"""`rollyard evaluate --env real:RIG.yaml`"""

from rollyard.actors.policy_server import policy_servers
from rollyard.actors.rig import station_of
from rollyard.pipelines.evaluation.evaluate import EvaluateConfig
from rollyard.pipelines.evaluation.policy_ledger import PolicyLedger
from rollyard.pipelines.robot.frozen import Frozen, commissioning_of
from rollyard.pipelines.robot.operator_loop import OperatorLoop
from rollyard.pipelines.robot.sealing import results_so_far, seal
from rollyard.pipelines.robot.systems import Systems
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.progress import warn
from rollyard.platform.evaluation.results import Results
from rollyard.platform.evaluation.rig_report import ATTEMPTS
from rollyard.platform.evaluation.rig_run import RigRun
from rollyard.platform.storage.output import Output, open_output
from rollyard.platform.storage.store import commit_files
from rollyard.platform.worlds.real.client import reserve
from rollyard.platform.worlds.real.clock import Clock
from rollyard.platform.worlds.real.operator import Operator, Paused


def evaluate_on_rig(config: EvaluateConfig) -> Results:
    frozen = Frozen.of(config)
    if not commit_files(config.out):
        if config.attended or not frozen.rig.twin:
            raise RollyardError(
                f"{config.out} has not been frozen. Run `rollyard robot freeze` with this rig and "
                "these settings first."
            )
        warn("This run was not frozen, so the twin's physics scores it, and nobody judges it.")

    with open_output(config.out, frozen.manifest) as output:
        ledger = PolicyLedger(output, config.same_policy)
        if output.commits:
            has_rollouts = bool(RigRun(config.out).episode_of)
            ledger.require_same(
                frozen.policies, frozen.serving, config.address, frozen.blank_request, has_rollouts
            )
        if not output.commits or RigRun(config.out).to_run:
            try:
                _run_trials(frozen, output, ledger)
            except Paused as pause:
                warn(f"{pause} The same command goes on from here.")
        run = RigRun(config.out)
        # Once a judge has begun, it is for the judge to say that the verdicts are final.
        if not (output.manifest.finished or run.to_run or run.for_the_judge):
            seal(output)
        return results_so_far(RigRun(config.out))


def _run_trials(frozen: Frozen, output: Output, ledger: PolicyLedger) -> None:
    config, rig, serving = frozen.config, frozen.rig, frozen.serving
    manifest = frozen.manifest.model_copy(update={"kind": "episodes"})
    with station_of(rig, config.address) as station, policy_servers(frozen.policies, serving) as at:
        systems = Systems(frozen, at, ledger)  # loaded before the rig is taken from anyone else
        with (
            open_output(config.out / ATTEMPTS, manifest) as attempts,
            reserve(station, rig, f"evaluate {config.out}", Clock()) as client,
        ):
            devices = station.open(client.ticket, frozen.image_size)
            if not output.commits:
                frozen.write(output, devices, None, judged=False)
            run = RigRun(config.out)
            frozen.require_unchanged(run.protocol, devices)
            if run.protocol.commissioning:
                commissioning_of(client, devices)
            operator = Operator(client, config.attended)
            OperatorLoop(frozen, run, attempts, systems, client, operator).work()
