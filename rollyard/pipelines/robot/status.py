"""`rollyard robot status` and `rollyard robot clear`"""

from pydantic import BaseModel

from rollyard.actors.rig import station_of
from rollyard.pipelines.robot.settings import Checked, OnARig
from rollyard.platform.checks.findings import Check
from rollyard.platform.worlds.real.client import reserve
from rollyard.platform.worlds.real.clock import Clock
from rollyard.platform.worlds.real.operator import Operator
from rollyard.platform.worlds.real.rig_file import load_rig
from rollyard.platform.worlds.real.stops import Stop


class RobotStatusConfig(OnARig):
    """Show who holds a rig, who waits for it, and why it last stopped."""


class RobotClearConfig(OnARig):
    """Clear a fault or an emergency stop, after looking the rig over."""


_IMAGE_SIZE = 32  # no image is looked at


class RobotStatus(BaseModel):
    env: str
    holder: str | None
    waiting: list[str]
    armed: bool
    commissioned: bool
    """Whether its last check passed."""
    latched: Stop | None
    """A stop that a person has yet to clear."""
    last_stop: Stop | None


def robot_status(config: RobotStatusConfig) -> RobotStatus:
    rig = load_rig(config.rig)
    with station_of(rig, config.address) as station:
        standing, record = station.standing(rig), station.commissioning(rig)
        return RobotStatus(
            **{name: getattr(standing, name) for name in ("holder", "waiting", "armed", "latched")},
            env=rig.env,
            commissioned=bool(record and record.passed),
            last_stop=station.last_stop(rig),
        )


def robot_clear(config: RobotClearConfig) -> Checked:
    """It leaves the rig disarmed."""
    rig = load_rig(config.rig)
    with (
        station_of(rig, config.address) as station,
        reserve(station, rig, "clear", Clock()) as client,
    ):
        station.open(client.ticket, _IMAGE_SIZE)
        cleared = Operator(client, attended=False).clear()
        stop = station.look(client.ticket)
    detail = str(stop) if stop else "cleared" if cleared else "there was nothing to clear"
    return Checked.of(rig.env, [Check(name="fault", ok=not stop, detail=detail)])
