"""`rollyard robot freeze`"""

import shlex
from typing import Annotated, Literal

import yaml
from pydantic import Field, PositiveInt

from rollyard.actors.rig import station_of
from rollyard.pipelines.evaluation.evaluate import EvaluateConfig
from rollyard.pipelines.evaluation.policy_ledger import PolicyLedger
from rollyard.pipelines.robot.frozen import Frozen, commissioning_of
from rollyard.pipelines.robot.settings import Checked, OnARig
from rollyard.platform.checks.findings import Check
from rollyard.platform.core.config import OneOrMany
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.evaluation.rig_run import RigRun
from rollyard.platform.policies.address import PolicyName
from rollyard.platform.policies.config import ServingConfig
from rollyard.platform.robots.sys0_config import Sys0Config
from rollyard.platform.scenes.settings import AnyTask
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.user_files import load_config
from rollyard.platform.worlds.real.client import reserve
from rollyard.platform.worlds.real.clock import Clock


class RobotFreezeConfig(OnARig, ServingConfig):
    """Begin a run on a rig, by fixing everything that bears on its score."""

    policy: Annotated[tuple[PolicyName, ...], OneOrMany] = Field(min_length=1)
    """Named as for evaluate, like the other settings."""
    out: Location
    """The run to begin."""
    suite: str = "basic"
    """pilot (60 cases), real (180), basic, or a YAML file."""
    task: Annotated[tuple[AnyTask, ...], OneOrMany] = ()
    trials: PositiveInt | None = None
    """For each policy. By default, the whole suite."""
    seed: int = 0
    objects: Location | None = None
    """A folder with models of the objects on the table."""
    geometry: Literal["G0", "G1"] = "G0"
    views: int | None = None
    image_size: int | None = None
    sys0: Sys0Config = Sys0Config()


_SETTINGS = "evaluate.yaml"


def robot_freeze(config: RobotFreezeConfig) -> Checked:
    """Connects to the rig, and moves nothing."""
    settings = config.model_dump(mode="json", exclude={"rig"}, exclude_none=True)
    settings["env"] = f"real:{config.rig}"
    frozen = Frozen.of(load_config(EvaluateConfig, overrides=settings | {"policy": config.policy}))

    with (
        open_output(config.out, frozen.manifest) as output,
        station_of(frozen.rig, config.address) as station,
        reserve(station, frozen.rig, f"freeze {config.out}", Clock()) as client,
    ):
        devices = station.open(client.ticket, frozen.image_size)
        try:
            commissioning = commissioning_of(client, devices)
        except RollyardError as error:
            failed = Check(name="commissioning", ok=False, detail=str(error))
            return Checked.of(frozen.rig.env, [failed])

        ledger = PolicyLedger(output, same_policy=False)
        ledger.require_same(
            frozen.policies,
            frozen.serving,
            config.address,
            frozen.blank_request,
            has_rollouts=False,
        )
        if not output.commits:
            output.add_files({_SETTINGS: yaml.safe_dump(settings, allow_unicode=True).encode()})
            frozen.write(output, devices, commissioning, judged=True)
        protocol = RigRun(config.out).protocol
        if protocol.scored_by != "judge":
            raise RollyardError(f"{config.out} was begun without a freeze. Choose another --out.")
        frozen.require_unchanged(protocol, devices)

    found = {
        "commissioning": f"{len(commissioning.checks)} checks passed, on these same devices",
        "policies": ", ".join(f"{each.name} ({each.identity})" for each in protocol.policies),
        "cases": f"{len(frozen.cases)}, which make {len(protocol.trials)} trials in random order",
        "manifest": f"{len(frozen.manifest.identity)} settings and {len(frozen.manifest.inputs)} "
        f"digests, in {config.out}",
    }
    return Checked.of(
        frozen.rig.env,
        [Check(name=name, ok=True, detail=detail) for name, detail in found.items()],
        f"rollyard evaluate --config {shlex.quote(str(config.out / _SETTINGS))}"
        + (" --policy ADDRESS..." if settings["policy"] != [*config.policy] else ""),
    )
