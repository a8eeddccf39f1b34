"""Whether a case looks like those that a model has seen, whatever its cameras are called."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict

_SIDE = 12  # pixels of a sketch
_UNIT = 32  # what a sketch's mean edge is stored as
_MOST, _LEAST = 128, 40  # scenes that an album keeps, and that tell how much its scenes vary
_NOISE = 1.0  # the distance that compression and a sensor's noise stay under


def sketch_of(views: Mapping[str, np.ndarray]) -> bytes:
    """Each view's coarse edges. They move with a camera, and hardly with light or colour."""
    small = (Image.fromarray(views[name]).convert("L") for name in sorted(views))
    grey = np.array([each.resize((_SIDE, _SIDE), Image.Resampling.BOX) for each in small], float)
    edges = np.hypot(*np.gradient(grey.reshape(-1, _SIDE, _SIDE), axis=(1, 2)))
    edges *= _UNIT / (edges.mean(axis=(1, 2), keepdims=True) + 1)
    return edges.round().clip(max=255).astype(np.uint8).tobytes()


class Album(BaseModel):
    """The first frames of some scenes of one task, through one set of cameras."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    task: str
    cameras: str
    sketches: dict[int, bytes] = {}
    """By their scenes' keys. Those are hashes, so the lowest are a fair sample in any order."""

    def adding(self, sketches: Mapping[int, bytes]) -> Self:
        kept = dict(sorted([*sketches.items(), *self.sketches.items()]))
        lowest = {key: kept[key] for key in [*kept][:_MOST]}
        return type(self)(task=self.task, cameras=self.cameras, sketches=lowest)

    def distances(self, sketch: bytes) -> np.ndarray:
        """For each view, to the nearest of its own."""
        return np.abs(self._edges - _unpacked(sketch)).mean(axis=2).min(axis=0)

    @cached_property
    def tolerance(self) -> np.ndarray | None:
        """For each view, a little over the furthest that one of its own lies from the others.

        Another of the same kind is further off than that once in as many times as it has scenes.
        """
        if len(self.sketches) < _LEAST:
            return None
        apart = np.abs(self._edges[:, None] - self._edges).mean(axis=3)
        furthest = np.sort(apart, axis=1)[:, min(1, len(apart) - 1)].max(axis=0)
        return np.maximum(furthest * (1 + 4 / len(self.sketches)), _NOISE)

    @cached_property
    def _edges(self) -> np.ndarray:
        return np.array([*map(_unpacked, sorted({*self.sketches.values()}))])


def albums_for(albums: Sequence[Album], task: str, cameras: str) -> list[Album]:
    """Those that a case is compared with. None, if they hold too few scenes to tell anything."""
    alike = [each for each in albums if each.cameras == cameras]
    alike = [each for each in alike if each.task == task] or alike
    return alike if any(each.tolerance is not None for each in alike) else []


def is_unlike(alike: Sequence[Album], sketch: bytes, slack: float = 1) -> bool:
    """A small album borrows the widest tolerance of the others."""
    widest = np.max([each.tolerance for each in alike if each.tolerance is not None], axis=0)
    limits = (widest if each.tolerance is None else each.tolerance for each in alike)
    pairs = zip(alike, limits, strict=True)
    return all((each.distances(sketch) > slack * limit).any() for each, limit in pairs)


def _unpacked(sketch: bytes) -> np.ndarray:
    return np.frombuffer(sketch, np.uint8).reshape(-1, _SIDE**2).astype(np.int16)
