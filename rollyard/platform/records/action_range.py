"""How far and how fast a robot was commanded to move."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from rollyard.platform.core.config import Config
from rollyard.platform.core.episode import Episode
from rollyard.platform.core.geometry.pose import tilt_of
from rollyard.platform.records.controls import control_features

_MARGIN = 0.05  # of a range's width
_ROUNDING = 1e-3
_UPRIGHT = 0.02  # rad: a hand within this of pointing down does


class Span(Config):
    """The least and the greatest of one quantity."""

    robot: str
    name: str
    low: float
    high: float


def spans_of(episode: Episode) -> tuple[Span, ...]:
    """Of an episode as a model takes it, after any resampling."""
    return tuple(
        Span(robot=episode.embodiment.key, name=name, low=values.min(), high=values.max())
        for name, values in _quantities(episode)
        if values.size
    )


def widest(spans: Iterable[Span]) -> tuple[Span, ...]:
    ends: dict[tuple[str, str], tuple[float, float]] = {}
    for each in spans:
        low, high = ends.get((each.robot, each.name), (each.low, each.high))
        ends[each.robot, each.name] = min(low, each.low), max(high, each.high)
    return tuple(
        Span(robot=robot, name=name, low=low, high=high)
        for (robot, name), (low, high) in sorted(ends.items())
    )


def beyond(spans: Sequence[Span], known: Sequence[Span]) -> list[str]:
    """The names of the quantities that leave the known range."""
    limits, names = {(each.robot, each.name): each for each in known}, []
    for each in spans:
        if limit := limits.get((each.robot, each.name)):
            slack = _MARGIN * (limit.high - limit.low) + _ROUNDING
            if each.low < limit.low - slack or each.high > limit.high + slack:
                names.append(each.name)
    return names


def _quantities(episode: Episode) -> Iterator[tuple[str, np.ndarray]]:
    """Speeds begin with a zero, since standing still is never out of range."""
    commands, robot, period = episode.executed, episode.embodiment, episode.info.case.period
    for hand in range(commands.tcp.shape[1] if len(episode) > 1 else 0):
        who = f"hand {hand + 1}'s" if robot.hands > 1 else "the hand's"
        poses = commands.tcp[:, hand]
        features = control_features(poses, commands.gripper[:, hand], period)
        yield from ((f"{who} {axis}", poses[:, index]) for index, axis in enumerate("xyz"))
        yield f"{who} speed", np.linalg.norm(features[:, :3], axis=1)
        yield f"{who} rate of turn", np.linalg.norm(features[:, 3:6], axis=1)
        tilt = tilt_of(poses)
        yield f"{who} tilt", np.where(tilt < _UPRIGHT, 0, tilt)
        yield f"{who} opening", features[:, 6]

    own = [each for each in robot.action if each.track == "vector"]
    for channel, numbers in commands.by_channel(own):
        for index, values in enumerate(numbers[1:].T):  # row 0 is the start, and no command
            name = f"{channel.name}[{index}]" if channel.size > 1 else channel.name
            yield name, values
            if channel.meaning == "absolute" and channel.kind != "gripper":
                yield f"the speed of {name}", np.abs(np.diff(values, prepend=values[:1])) / period
