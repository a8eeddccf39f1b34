"""`rollyard robot check`"""

from rollyard.actors.rig import station_of
from rollyard.pipelines.robot.frozen import setup_of
from rollyard.pipelines.robot.settings import Checked, OnARig
from rollyard.platform.checks.findings import Check
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.worlds.real.client import Client, reserve
from rollyard.platform.worlds.real.clock import Clock
from rollyard.platform.worlds.real.commissioning import Survey
from rollyard.platform.worlds.real.control.logbook import Commissioning
from rollyard.platform.worlds.real.operator import Operator, Paused
from rollyard.platform.worlds.real.rig_file import load_rig
from rollyard.platform.worlds.real.stops import LeaseError


class RobotCheckConfig(OnARig):
    """Commission a rig, with scripted moves in free air."""

    attended: bool = False
    """On a twin, prompt as on a real rig."""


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
