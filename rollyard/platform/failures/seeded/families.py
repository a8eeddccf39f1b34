"""Ways to change any robot's actions, which go by its channels alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.ndimage import gaussian_filter1d

from rollyard.platform.core.embodiment import Channel


@dataclass(frozen=True)
class Actions:
    """Those of one episode. Row t leads from frame t to frame t + 1."""

    channels: Sequence[Channel]
    rows: np.ndarray  # [T, A]

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def is_gripper(self) -> np.ndarray:
        return self._by_number([each.kind == "gripper" for each in self.channels])

    @cached_property
    def is_delta(self) -> np.ndarray:
        return self._by_number(
            [x.kind == "tcp_delta" or x.meaning == "delta" for x in self.channels]
        )

    @cached_property
    def is_absolute(self) -> np.ndarray:
        return self._by_number([each.meaning == "absolute" for each in self.channels])

    @cached_property
    def spread(self) -> np.ndarray:
        """For each number, the widest span of its channel in this episode. A gripper's is 0."""
        ends = np.cumsum([each.size for each in self.channels])[:-1]
        parts = np.split(self.rows, ends, axis=1)
        spans = [np.ptp(each, axis=0).max() or np.abs(each).max() for each in parts]
        return np.where(self.is_gripper, 0, self._by_number(spans))

    def at_rest(self, row: np.ndarray) -> np.ndarray:
        """A delta stops, and anything else stays as it is."""
        return np.where(self.is_delta, 0, row)

    def within_range(self, rows: np.ndarray) -> np.ndarray:
        low = np.concatenate([each.low or [-np.inf] * each.size for each in self.channels])
        high = np.concatenate([each.high or [np.inf] * each.size for each in self.channels])
        return rows.clip(low, high)

    def _by_number(self, values: Sequence[float]) -> np.ndarray:
        return np.repeat(values, [each.size for each in self.channels])


@dataclass(frozen=True)
class Change:
    rows: np.ndarray  # in place of the episode's own
    figures: dict[str, float]


type _Family = Callable[[Actions, np.random.Generator], Change | None]


def _start(actions: Actions, random: np.random.Generator) -> int:
    """Late enough to follow a sound beginning, and early enough to be seen."""
    return int(len(actions) * random.uniform(0.1, 0.7))


def _offset(actions: Actions, random: np.random.Generator) -> Change:
    """The path moves aside and stays there. Places are shifted, and moves get a push."""
    size, length = random.uniform(0.15, 0.45), max(len(actions) // 5, 1)
    direction = random.normal(size=len(actions.spread)) * ~actions.is_gripper
    shift = size * actions.spread * direction / (np.linalg.norm(direction) or 1)

    since = np.arange(len(actions))[:, None] - _start(actions, random)
    ramp, push = np.clip((since + 1) / length, 0, 1), (since >= 0) & (since < length)
    return Change(actions.rows + np.where(actions.is_absolute, ramp, push) * shift, {"size": size})


def _noise(actions: Actions, random: np.random.Generator) -> Change:
    size, noise = random.uniform(0.1, 0.25), random.normal(size=actions.rows.shape)
    noise = gaussian_filter1d(noise, max(len(actions) / 20, 1), axis=0)
    noise *= size * actions.spread / np.sqrt(np.mean(noise**2))
    noise[: _start(actions, random)] = 0
    return Change(actions.rows + noise, {"size": size})


def _scaled(least: float, most: float, actions: Actions, random: np.random.Generator) -> Change:
    gain, start, rows = random.uniform(least, most), _start(actions, random), actions.rows.copy()
    origin = np.where(actions.is_absolute, rows[start], 0)
    scaled = origin + gain * (actions.within_range(rows[start:]) - origin)
    rows[start:] = np.where(actions.is_gripper, rows[start:], scaled)
    return Change(rows, {"gain": gain})


def _freeze(actions: Actions, random: np.random.Generator) -> Change:
    start, rows = _start(actions, random), actions.rows.copy()
    rows[start:] = actions.at_rest(rows[start])
    return Change(rows, {})


def _switch(actions: Actions, random: np.random.Generator) -> tuple[int, int] | None:
    """A gripper's number, and the first row in which it is over half way from where it began."""
    moving = np.flatnonzero(actions.is_gripper & (np.ptp(actions.rows, axis=0) > 0))
    if not len(moving):
        return None
    number = int(random.choice(moving))
    travel = np.abs(actions.rows[:, number] - actions.rows[0, number])
    return number, int(np.argmax(travel > travel.max() / 2))


def _gripper_stuck(actions: Actions, random: np.random.Generator) -> Change | None:
    if not (switch := _switch(actions, random)):
        return None
    (number, step), rows = switch, actions.rows.copy()
    rows[step:, number] = rows[step - 1, number]
    return Change(rows, {})


def _gripper_early(actions: Actions, random: np.random.Generator) -> Change | None:
    if not (switch := _switch(actions, random)):
        return None
    (number, step), rows = switch, actions.rows.copy()
    early = int(step * random.uniform(0.1, 0.6))
    rows[early:step, number] = rows[step, number]
    return Change(rows, {"steps_early": step - early})


def _gripper_reverts(actions: Actions, random: np.random.Generator) -> Change | None:
    if not (switch := _switch(actions, random)):
        return None
    (number, step), rows = switch, actions.rows.copy()
    back = step + 1 + int((len(rows) - step) * random.uniform(0.2, 0.7))
    rows[back:, number] = rows[0, number]
    return Change(rows, {})


# Each with its usual weight.
_MOTION: dict[str, tuple[_Family, float]] = {
    "offset": (_offset, 4),
    "noise": (_noise, 2),
    "undershoot": (partial(_scaled, 0.3, 0.7), 1),
    "overshoot": (partial(_scaled, 1.5, 2.5), 1),
    "freeze": (_freeze, 1),
}
_GRIPPER: dict[str, tuple[_Family, float]] = {
    "gripper_stuck": (_gripper_stuck, 1),
    "gripper_early": (_gripper_early, 1),
    "gripper_reverts": (_gripper_reverts, 1),
}


def usual_mix(channels: Sequence[Channel]) -> dict[str, float]:
    has_gripper = any(each.kind == "gripper" for each in channels)
    families = _MOTION | _GRIPPER if has_gripper else _MOTION
    return {name: float(weight) for name, (_, weight) in families.items()}


def changed(family: str, actions: Actions, random: np.random.Generator) -> Change | None:
    """None if the family can change nothing in these actions."""
    if not (change := (_MOTION | _GRIPPER)[family][0](actions, random)):
        return None
    rows = np.where(change.rows == actions.rows, actions.rows, actions.within_range(change.rows))
    rows = rows.astype(actions.rows.dtype)
    return None if np.array_equal(rows, actions.rows) else Change(rows, change.figures)
