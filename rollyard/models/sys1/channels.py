"""A robot's own state and actions as rows that a network can learn, and back again."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from rollyard.models.card import Port, denormalise, fit_scale, normalise
from rollyard.platform.core.embodiment import Channel, Embodiment
from rollyard.platform.core.observation import ArmState
from rollyard.platform.core.policy import WAYPOINT_SPACING, Plan
from rollyard.platform.core.transforms import (
    ROTATION_SIZES,
    Chain,
    Join,
    Reform,
    RotationForm,
    Take,
    Transform,
)

_LEAST_SPREAD = 1e-4
_FURTHEST = 10.0  # spreads, at which a state that training never met is cut off
_ANCHORED = 0.5  # of a number's spread, which must go for a state to be worth subtracting
_SAMPLE = 2000


class Codec:
    """Quaternions jump where a rotation does not, so a pose is learned with six numbers for one."""

    def __init__(self, robot: Embodiment) -> None:
        self._robot = robot
        own = [each for each in robot.action if each.track == "vector"]
        self._action = own or [each for each in robot.action if each.track != "joints"]
        self._read_state = _reformed(robot.state, "quat_wxyz", "six")
        self._read_action = _reformed(self._action, "quat_wxyz", "six")
        self._write_action = _reformed(self._action, "six", "quat_wxyz")
        self._low, self._high = (
            np.concatenate([getattr(x, end) or np.full(x.size, beyond) for x in self._action])
            for end, beyond in (("low", -np.inf), ("high", np.inf))
        )

    def state(self, numbers: Sequence[float]) -> np.ndarray:
        """With no state at all, one number that stays 0."""
        return _through(self._read_state, np.array(numbers)) if len(numbers) else np.zeros(1)

    def actions(self, rows: np.ndarray) -> np.ndarray:
        """`[H, A]`, kept within the channels' ranges as the robot itself would keep them."""
        return _through(self._read_action, rows.clip(self._low, self._high))

    def plan(self, rows: np.ndarray) -> Plan:
        own = _through(self._write_action, rows).clip(self._low, self._high)
        if self._robot.action_size:
            return Plan.of_actions(own)
        return Plan.of_rows(WAYPOINT_SPACING * np.arange(1, len(own) + 1), own)


codec_of = cache(Codec)


def state_numbers(robot: Embodiment, state: ArmState) -> list[float]:
    return [float(x) for each in robot.named_state(state).values() for x in each]


def fit_port(states: Sequence[np.ndarray], chunks: Sequence[np.ndarray]) -> Port:
    """A set-point lies near what the robot measures, and is far easier to learn as a change."""
    state, firsts = np.array(states), np.array([each[0] for each in chunks])
    some = slice(None, None, len(state) // _SAMPLE + 1)
    left = (firsts[some, :, None] - state[some, None]).std(axis=0)
    anchors = tuple(
        int(row.argmin()) if row.min() < _ANCHORED * whole else None
        for row, whole in zip(left, firsts.std(axis=0), strict=True)
    )
    changes = np.concatenate(
        [x - _origin(anchors, at) for x, at in zip(chunks, state, strict=True)]
    )
    return Port(
        state=fit_scale(state, _LEAST_SPREAD),
        action=fit_scale(changes, _LEAST_SPREAD),
        anchors=anchors,
        horizon=max(map(len, chunks)),
    )


def scaled_state(port: Port, state: np.ndarray) -> np.ndarray:
    return normalise(state, port.state).clip(-_FURTHEST, _FURTHEST)


def scaled_actions(port: Port, state: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return normalise(rows[: port.horizon] - _origin(port.anchors, state), port.action)


def unscaled_actions(port: Port, state: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return denormalise(rows, port.action) + _origin(port.anchors, state)


def _origin(anchors: Sequence[int | None], state: np.ndarray) -> np.ndarray:
    return np.array([0.0 if each is None else state[each] for each in anchors])


def _reformed(channels: Sequence[Channel], source: RotationForm, target: RotationForm) -> Chain:
    """From the channel `row` to the same, with each pose's rotation in another form."""
    steps: list[Transform] = []
    names, start = [], 0
    for channel in channels:
        has_rotation = (channel.kind, channel.size) == ("tcp_pose", 7)
        for size in (3, ROTATION_SIZES[source]) if has_rotation else (channel.size,):
            names.append(name := str(start))
            steps.append(Take("row", name, start, start + size))
            start += size
        if has_rotation:
            steps.append(Reform(name, source, target))
    return Chain([*steps, Join(names, "row")])


def _through(chain: Chain, rows: np.ndarray) -> np.ndarray:
    return chain({"row": rows})["row"]
