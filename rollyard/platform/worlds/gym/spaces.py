"""Reads an environment's spaces as an embodiment, and converts its observations and actions."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from rollyard.platform.core.embodiment import Channel, View
from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.core.transforms import resized
from rollyard.platform.worlds.gym.config import ActionChannel, GymConfig, Orientation, StateChannel

RENDER = "render"
_MOST_STATE = 512  # numbers under one key. More are a depth map or a scan, and no robot's state.
_LEAST_SIDE = 8  # of an image
_TURNS = {"upright": np.s_[:, :], "upside_down": np.s_[::-1, :], "half_turn": np.s_[::-1, ::-1]}


@dataclass(frozen=True)
class Box:
    """One array of a space, with the keys that lead to it."""

    path: tuple[str, ...]
    low: np.ndarray
    high: np.ndarray

    def of(self, value: Any) -> np.ndarray:
        for key in self.path:
            value = value[key]
        return value

    @cached_property
    def colour_axis(self) -> int | None:
        """None if it is no image, and 2 for a grey one that has no such axis."""
        shape, is_bytes = self.low.shape, self.low.dtype == np.uint8
        has_range = (self.low == 0).all() and np.isin(self.high, (1, 255)).all()
        if len(shape) == 2 and is_bytes and min(shape) >= _LEAST_SIDE:
            return 2
        if len(shape) != 3 or not (is_bytes or has_range):
            return None
        if shape[2] in (1, 3, 4) and min(shape[:2]) >= _LEAST_SIDE:
            return 2
        return 0 if shape[0] in (1, 3) and min(shape[1:]) >= _LEAST_SIDE else None

    def picture(self, array: np.ndarray) -> np.ndarray:
        """As uint8 RGB `[H, W, 3]`."""
        if array.dtype != np.uint8:
            array = (array * (255 / self.high.max())).round().clip(0, 255).astype(np.uint8)
        array = np.moveaxis(np.atleast_3d(array), self.colour_axis or 0, 2)
        return array.repeat(3, 2) if array.shape[2] == 1 else array[..., :3]


def boxes_of(space: Mapping[str, Any], name: str, path: tuple[str, ...] = ()) -> dict[str, Box]:
    """By their keys joined with dots, in sorted order. A space that is one Box gets `name`."""
    if "keys" not in space:
        key = re.sub(r"[^\w.-]", "_", ".".join(path)) or name
        return {key: Box(path, space["low"], space["high"])}
    boxes: dict[str, Box] = {}
    for key, inner in sorted(space["keys"].items()):
        boxes |= boxes_of(inner, name, (*path, key))
    return boxes


@dataclass(frozen=True)
class Observations:
    """Splits an observation into pictures, the robot's own state, and privileged numbers."""

    boxes: Mapping[str, Box]
    sources: Mapping[str, str]  # for each camera, a key of `boxes` or of the rendered pictures
    cameras: tuple[View, ...]
    state: tuple[StateChannel, ...]
    orientation: Orientation

    @classmethod
    def of(
        cls,
        boxes: Mapping[str, Box],
        rendered: Mapping[str, np.ndarray],
        config: GymConfig,
        image_size: int,
    ) -> Self:
        """`rendered` is a sample of what `render` draws, if that is wanted."""
        images = {key: x.picture(x.low) for key, x in boxes.items() if x.colour_axis is not None}
        sizes = {key: each.shape[:2] for key, each in images.items()}
        for key, picture in _by_source(rendered).items():
            shrink = min(1, image_size / min(picture.shape[:2]))
            sizes[key] = tuple(round(side * shrink) for side in picture.shape[:2])

        sources = config.cameras
        if sources is None:
            sources = {key.removeprefix(f"{RENDER}."): key for key in sizes}
        _require_known("image", sources.values(), sizes)
        cameras = [View(name=x, height=sizes[y][0], width=sizes[y][1]) for x, y in sources.items()]

        numbers = {key: box for key, box in boxes.items() if key not in images}
        state = config.state
        if state is None:
            # Numbers that stand in for a picture tell where the objects are.
            own = [] if rendered and not images else [x for x in numbers if _is_own(x, numbers[x])]
            state = tuple(StateChannel(name=key, key=key) for key in own)
        _require_known("key of the observation", [each.key for each in state], numbers)
        sized = tuple(_sized(each, numbers[each.key]) for each in state)
        return cls(boxes, sources, tuple(cameras), sized, config.orientation)

    @property
    def renders(self) -> bool:
        return any(source not in self.boxes for source in self.sources.values())

    def views(self, observation: Any, rendered: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        drawn, views = _by_source(rendered), {}
        for camera in self.cameras:
            source = self.sources[camera.name]
            if box := self.boxes.get(source):
                views[camera.name] = box.picture(box.of(observation))
            else:
                views[camera.name] = resized(drawn[source], (camera.height, camera.width))
        turn = _TURNS[self.orientation]
        return {name: np.ascontiguousarray(each[turn]) for name, each in views.items()}

    def own(self, observation: Any) -> dict[str, np.ndarray]:
        return {
            x.name: self.boxes[x.key].of(observation).ravel()[x.start : x.start + x.size]
            for x in self.state
        }

    @cached_property
    def privileged_keys(self) -> list[str]:
        """Of each array that is neither a picture nor wholly the robot's state."""
        unused = {
            x: np.ones(y.low.size, bool) for x, y in self.boxes.items() if y.colour_axis is None
        }
        for each in self.state:
            unused[each.key][each.start : each.start + each.size] = False
        return [key for key, flags in unused.items() if flags.any()]

    def privileged(self, observation: Any) -> dict[str, np.ndarray]:
        return {key: self.boxes[key].of(observation).copy() for key in self.privileged_keys}


@dataclass(frozen=True)
class Actions:
    """Between one row of numbers and the environment's own form of an action."""

    boxes: tuple[Box, ...]
    channels: tuple[ActionChannel, ...]

    @classmethod
    def of(cls, boxes: Mapping[str, Box], config: GymConfig) -> Self:
        channels = config.action or [
            ActionChannel(name=x, size=y.low.size) for x, y in boxes.items()
        ]
        low = np.concatenate([box.low.ravel() for box in boxes.values()])
        high = np.concatenate([box.high.ravel() for box in boxes.values()])
        ends = np.cumsum([each.size for each in channels])
        if ends[-1] != len(low):
            raise RollyardError(
                f"The channels under `action` hold {ends[-1]} numbers, and the environment takes "
                f"{len(low)}. Give each channel its `size`."
            )
        places = [slice(end - each.size, end) for each, end in zip(channels, ends, strict=True)]
        ranged = [_ranged(x, low[y], high[y]) for x, y in zip(channels, places, strict=True)]
        return cls(tuple(boxes.values()), tuple(ranged))

    def at_rest(self, state: Mapping[str, np.ndarray]) -> np.ndarray:
        """What stands for the action before the first. As float32, it widens no later one."""
        parts = [
            state[x.starts_at] if x.starts_at else np.clip(np.zeros(x.size), x.low, x.high)
            for x in self.channels
        ]
        return np.concatenate(parts, dtype=np.float32)

    def native(self, row: np.ndarray) -> Any:
        """Floats keep the type that the policy gave them, unless joining a Dict changed it."""
        was_joined = row.dtype == np.result_type(*(box.low for box in self.boxes))
        action: dict[str, Any] = {}
        for box in self.boxes:
            part, row = row[: box.low.size].reshape(box.low.shape), row[box.low.size :]
            if box.low.dtype.kind != "f":
                part = np.asarray(part.round(), box.low.dtype)
            elif was_joined:
                part = part.astype(box.low.dtype)
            if not box.path:
                return part

            inner = action
            for key in box.path[:-1]:
                inner = inner.setdefault(key, {})
            inner[box.path[-1]] = part
        return action

    def row(self, action: Any) -> np.ndarray:
        return np.concatenate([np.ravel(box.of(action)) for box in self.boxes])


def plain_channels(channels: Iterable[Channel]) -> tuple[Channel, ...]:
    """Without what only says where a channel comes from."""
    return tuple(Channel(**each.model_dump(include={*Channel.model_fields})) for each in channels)


def _by_source(rendered: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """`render` gives one picture, or pictures by name."""
    return {f"{RENDER}.{name}" if name else RENDER: each for name, each in rendered.items()}


def _is_own(key: str, box: Box) -> bool:
    return "goal" not in key.lower() and 0 < box.low.size <= _MOST_STATE


def _require_known(what: str, names: Iterable[str], valid: Iterable[str]) -> None:
    for name in names:
        if name not in valid:
            raise RollyardError(unknown_name(what, name, valid))


def _sized(channel: StateChannel, box: Box) -> StateChannel:
    count = box.low.size
    size = channel.size if "size" in channel.model_fields_set else max(count - channel.start, 1)
    if channel.start + size > count:
        raise RollyardError(
            f"The state channel {channel.name} reaches past the {count} numbers of "
            f"'{channel.key}'. Correct its `start` or its `size`."
        )
    place = slice(channel.start, channel.start + size)
    sized = channel.model_copy(update={"size": size})
    return _ranged(sized, box.low.ravel()[place], box.high.ravel()[place])


def _ranged[C: Channel](channel: C, low: np.ndarray, high: np.ndarray) -> C:
    """With the space's range, unless it has its own or the space has none."""
    if channel.low or channel.high or not np.isfinite([low, high]).all():
        return channel
    ends = {"low": tuple(map(float, low)), "high": tuple(map(float, high))}
    return channel.model_copy(update=ends)
