"""The checks of a rig. Each gives what it measured, or raises what is wrong."""

import math
from collections.abc import Callable
from statistics import median

import numpy as np
from scipy.spatial.transform import Rotation

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.geometry.pose import angle_between, top_down
from rollyard.platform.robots.rizon import CONTROL_PERIOD
from rollyard.platform.worlds.real.client import Client
from rollyard.platform.worlds.real.control.moves import Leg, route, travel
from rollyard.platform.worlds.real.devices.flexiv import same_pose
from rollyard.platform.worlds.real.operator import Operator
from rollyard.platform.worlds.real.setpoints import Setpoints
from rollyard.platform.worlds.real.stops import Cause
from rollyard.platform.worlds.real.take import Devices, Frame

_IMAGE_SIZE = 64
_HEIGHT, _REACH, _TURN = 0.25, 0.08, 0.4  # m, m, rad
_DISTANCE, _ANGLE, _WIDTH = 0.004, 0.03, 0.005  # tolerances: m, rad, m
_LAG = 0.08  # s
_LEAST_RATE = 0.7  # of a camera's own
_AXES = {
    "x": ((_REACH, 0, 0, 0), "move away from the arm's base"),
    "y": ((0, _REACH, 0, 0), "move to the arm's own left"),
    "z": ((0, 0, _REACH, 0), "rise"),
    "yaw": ((0, 0, 0, _TURN), "turn anticlockwise, seen from above"),
}

type _Move = tuple[Setpoints, list[Frame[np.ndarray]]]


class Survey:
    def __init__(self, client: Client, operator: Operator) -> None:
        self._client, self._operator, self._rig = client, operator, client.rig
        self.devices: Devices | None = None
        self._moves: dict[str, _Move] = {}

        low, high = np.array(self._rig.limits.workspace_low), self._rig.limits.workspace_high
        self._centre = np.append((low + high)[:2] / 2 - _REACH / 2, min(_HEIGHT, high[2] - _REACH))
        self._stroke = self._rig.gripper.stroke

    @property
    def steps(self) -> dict[str, Callable[[], str]]:
        return {
            "devices": self._devices,
            "cameras": self._cameras,
            "arming": self._arming,
            "tcp": self._tcp,
            "axes": self._axes,
            "views": self._views,
            "timing": self._timing,
            "gripper": self._gripper,
            "watchdog": self._watchdog,
        }

    def _devices(self) -> str:
        self.devices = self._client.station.open(self._client.ticket, _IMAGE_SIZE)
        arm = self.devices.arm
        return (
            f"{arm.model} {arm.serial}, software {arm.software}, RDK {arm.rdk}; "
            f"librealsense {self.devices.librealsense}"
        )

    def _cameras(self) -> str:
        station, ticket, clock = self._client.station, self._client.ticket, self._client.clock
        before, began = station.frame_counts(ticket), clock.now()
        clock.sleep(1)
        after, seconds = station.frame_counts(ticket), clock.now() - began

        rates = {name: (after[name] - before[name]) / seconds for name in self._rig.cameras}
        for name, camera in self._rig.cameras.items():
            if rates[name] < _LEAST_RATE * camera.fps:
                raise RollyardError(
                    f"The {name} camera gives {rates[name]:.0f} frames a second, not {camera.fps}. "
                    "Give it a USB 3 port of its own, and free the machine of other work."
                )
        return ", ".join(f"{name} at {rate:.0f} fps" for name, rate in rates.items())

    def _arming(self) -> str:
        return f"the gripper opens to {1000 * (self._operator.arm(retry=False) or 0):.0f} mm"

    def _tcp(self) -> str:
        """The flange's pose and the tool's offset must give the TCP, read in our conventions."""
        goal = top_down(self._centre, 0)
        _, frames = self._client.perform("check", lambda at: travel(at, goal, self._stroke, None))
        reading, offset = frames[-1].reading, np.array(self._rig.arm.T_flange_tcp)
        flange, tool = (
            Rotation.from_quat(each[3:], scalar_first=True) for each in (reading.flange, offset)
        )
        position = reading.flange[:3] + flange.apply(offset[:3])
        expected = np.append(position, (flange * tool).as_quat(scalar_first=True))
        if not same_pose(expected, reading.state.tcp):
            raise RollyardError(
                f"The arm reports its TCP at {reading.state.tcp.round(3).tolist()}, and its flange "
                f"and tool give {expected.round(3).tolist()}. Check the active tool."
            )
        self._ask(
            f"Does the hand point straight down, {1000 * goal[2]:.0f} mm above the table, with its "
            "fingers to the arm's left and right?",
            "arm.T_flange_tcp and arm.table_height",
        )
        return f"the flange and the tool give it within {_mm(expected, reading.state.tcp)}"

    def _axes(self) -> str:
        place, errors = np.append(self._centre, 0), []
        for name, (shift, words) in _AXES.items():
            place = place + shift
            goal = top_down(place[:3], place[3])
            self._moves[name] = self._go(goal, self._stroke)
            reached = self._moves[name][1][-1].reading.state.tcp
            if (
                math.dist(reached[:3], goal[:3]) > _DISTANCE
                or angle_between(reached, goal) > _ANGLE
            ):
                raise RollyardError(
                    f"A move in {name} ended {_mm(reached, goal)} and "
                    f"{angle_between(reached, goal):.2f} rad from its goal. Check the tool's mass."
                )
            self._ask(f"Did the hand {words}?", "the arm's world frame in Flexiv Elements")
            errors.append(f"{name} within {_mm(reached, goal)}")
        return ", ".join(errors)

    def _views(self) -> str:
        """When the hand turns on the spot, all of the wrist's image changes, and little else."""
        first, *_, last = self._moves["yaw"][1]
        changes = {
            name: np.abs(last.views[name].astype(int) - first.views[name]).mean()
            for name in first.views
        }
        if (most := max(changes, key=changes.__getitem__)) != "wrist" or not changes[most]:
            raise RollyardError(
                "The wrist camera's image did not change the most as the hand turned. Check the "
                "serial numbers, and leave something with a pattern flat on the table."
            )
        frames = [frame for _, frames in self._moves.values() for frame in frames]
        skew = max(np.ptp([*each.view_times.values()]) for each in frames)
        age = max(each.observed_at - min(each.view_times.values()) for each in frames)
        return f"the wrist's follows the hand; skew up to {_ms(skew)}, age up to {_ms(age)}"

    def _timing(self) -> str:
        lags = []
        for axis, name in enumerate("xyz"):
            path, frames = self._moves[name]
            along = path.tcp[:, axis]
            moving = slice(0, int(np.argmax(along >= along[-1] - 1e-9)) + 1)
            for frame in frames:
                at = frame.reading.state.tcp[axis]
                if 0.3 * _REACH < at - along[0] < 0.85 * _REACH:
                    due = np.interp(at, along[moving], path.times[moving])
                    lags.append(frame.observed_at - frames[0].observed_at - due)
        if not lags or abs(lag := median(lags)) > _LAG:
            advice = f"{self._rig.arm.lead + median(lags):.2f}" if lags else "another value"
            raise RollyardError(
                f"The arm is out of time with its set-points. Try arm.lead: {advice}."
            )
        return f"the arm is {_ms(abs(lag))} {'behind' if lag > 0 else 'ahead of'} its set-points"

    def _gripper(self) -> str:
        here, widths = self._moves["yaw"][0].tcp[-1], []
        for opening in (0, self._stroke):
            widths.append(self._go(here, opening)[1][-1].reading.state.gripper)
            if abs(widths[-1] - opening) > _WIDTH:
                raise RollyardError(
                    f"Sent to {1000 * opening:.0f} mm, the gripper is at {1000 * widths[-1]:.0f} "
                    "mm. Take anything out of it, and check gripper.init_time and gripper.stroke."
                )
        return f"closes to {1000 * abs(widths[0]):.0f} mm, and opens to {1000 * widths[1]:.0f} mm"

    def _watchdog(self) -> str:
        """One command is acknowledged, and no other follows. The rig must stop by itself."""
        client, timeout = self._client, self._rig.limits.plan_timeout
        state = client.begin("check").reading.state
        path = route(state, [], client.time, self._rig)
        began = client.clock.now()
        client.follow(path, path.times[0])
        answered = client.clock.now() - began

        stop = client.footage(path.times[0] + timeout + 10 * CONTROL_PERIOD).stop
        client.rest()
        if not stop or stop.cause != Cause.LATE_PLAN or stop.braking is None:
            raise RollyardError(f"Left without a plan, the rig gave {stop or 'no stop'}.")
        return (
            f"a command was acknowledged in {_ms(answered)}; without another, the rig stopped and "
            "disarmed"
        )

    def _go(self, goal: np.ndarray, opening: float) -> _Move:
        return self._client.perform("check", lambda _: [Leg(goal, opening)])

    def _ask(self, question: str, suspects: str) -> None:
        if self._operator.present and not self._operator.agrees(question):
            raise RollyardError(f'The operator said no to "{question}" Check {suspects}.')


def _mm(first: np.ndarray, second: np.ndarray) -> str:
    return f"{1000 * math.dist(first[:3], second[:3]):.1f} mm"


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:.0f} ms"
