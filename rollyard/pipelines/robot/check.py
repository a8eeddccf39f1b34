"""`rollyard robot check`"""

from rollyard.actors.rig import station_of
from rollyard.pipelines.configs.robot import RobotCheckConfig
from rollyard.pipelines.doctor import Check
from rollyard.pipelines.robot.checked import Checked
from rollyard.pipelines.robot.frozen import setup_of
from rollyard.platform.errors import RollyardError
from rollyard.platform.real.client import Client, reserve
from rollyard.platform.real.clock import Clock
from rollyard.platform.real.commissioning import Survey
from rollyard.platform.real.logbook import Commissioning
from rollyard.platform.real.operator import Operator, Paused
from rollyard.platform.real.rig_file import load_rig
from rollyard.platform.real.stops import LeaseError


def robot_check(config: RobotCheckConfig) -> Checked:
    rig = load_rig(config.rig)
    with (
        station_of(rig, config.address) as station,
        reserve(station, rig, "check", Clock()) as client,
    ):
        return Checked.of(rig.env, commission(client, Operator(client, config.attended)))


def commission(client: Client, operator: Operator) -> list[Check]:
    """It ends at the first failure, since each later move relies on the checks before it."""
    survey, checks = Survey(client, operator), list[Check]()
    for name, step in survey.steps.items():
        try:
            checks.append(Check(name=name, ok=True, detail=step()))
        except (Paused, LeaseError):
            raise
        except RollyardError as error:
            checks.append(Check(name=name, ok=False, detail=str(error)))
            break

    record = Commissioning(
        passed=checks[-1].ok,
        setup=setup_of(client.rig, survey.devices) if survey.devices else "",
        at=client.clock.epoch(),
        checks={each.name: each.detail for each in checks},
    )
    client.station.commission(client.ticket, record)
    return checks
