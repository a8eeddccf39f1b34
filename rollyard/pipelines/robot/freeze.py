"""`rollyard robot freeze`"""

import shlex

import yaml

from rollyard.actors.rig import station_of
from rollyard.pipelines.configs.evaluation import EvaluateConfig
from rollyard.pipelines.configs.robot import RobotFreezeConfig
from rollyard.pipelines.doctor import Check
from rollyard.pipelines.robot.checked import Checked
from rollyard.pipelines.robot.frozen import Frozen, commissioning_of
from rollyard.platform.config import load_config
from rollyard.platform.errors import RollyardError
from rollyard.platform.real.client import reserve
from rollyard.platform.real.clock import Clock
from rollyard.platform.real.records import RigRun
from rollyard.platform.store.output import open_output

_SETTINGS = "evaluate.yaml"


def robot_freeze(config: RobotFreezeConfig) -> Checked:
    """Connects to the rig, and moves nothing."""
    settings = config.model_dump(mode="json", exclude={"rig"}, exclude_none=True)
    settings["env"] = f"real:{config.rig}"
    frozen = Frozen.of(load_config(EvaluateConfig, overrides=settings))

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
        f"rollyard evaluate --config {shlex.quote(str(config.out / _SETTINGS))}",
    )
