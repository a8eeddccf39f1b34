"""robomimic's policies end in `tanh`, so an export's actions must lie from -1 to 1."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import h5py
import numpy as np

ACTIONS, UNSCALED = "actions", "actions_unscaled"  # of each demonstration
SCALE, OFFSET = "action_scale", "action_offset"  # attributes of the group `data`


@dataclass(frozen=True)
class Scaling:
    """A true action is `action * scale + offset`."""

    scale: np.ndarray
    offset: np.ndarray

    def fitted(self, actions: np.ndarray) -> np.ndarray:
        return ((actions - self.offset) / self.scale).clip(-1, 1)

    def undone(self, columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """With the true actions in place of the fitted ones, which may have been edited since."""
        found = dict(columns)
        true = found.pop(UNSCALED, None)
        if true is None or not np.array_equal(self.fitted(true), found[ACTIONS]):
            true = found[ACTIONS] * self.scale + self.offset
        return found | {ACTIONS: true}


def scaling_in(data: h5py.Group) -> Scaling | None:
    return Scaling(data.attrs[SCALE], data.attrs[OFFSET]) if SCALE in data.attrs else None


def fit_actions(data: h5py.Group, clipped: bool) -> Scaling | None:
    """Rewrites the actions of a whole file, if any is out of range.

    `clipped` says that the file's own simulator clips them to that range. Then clipping changes
    nothing, where scaling would make the file play back wrongly.
    """
    low, high = np.array(np.inf), np.array(-np.inf)
    for demo in _with_actions(data):
        actions = demo[ACTIONS][()].astype(float)
        low, high = np.minimum(low, actions.min(axis=0)), np.maximum(high, actions.max(axis=0))
    if low.min() >= -1 and high.max() <= 1:
        return None

    if clipped:
        scaling = Scaling(np.ones_like(low), np.zeros_like(low))
    else:
        scaling = Scaling(np.where(high > low, (high - low) / 2, 1), (high + low) / 2)
    data.attrs.update({SCALE: scaling.scale, OFFSET: scaling.offset})
    for demo in _with_actions(data):
        demo.pop(UNSCALED, None)
        demo.move(ACTIONS, UNSCALED)
        demo[ACTIONS] = scaling.fitted(demo[UNSCALED][()])
    return scaling


def _with_actions(data: h5py.Group) -> Iterator[h5py.Group]:
    """One at a time, since an open group takes kilobytes."""
    return (demo for demo in map(data.get, [*data]) if ACTIONS in demo)
