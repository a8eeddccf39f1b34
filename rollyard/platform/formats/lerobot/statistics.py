"""The statistics that LeRobot's policies normalise by."""

from collections.abc import Mapping, Sequence

import numpy as np

type Stats = dict[str, list]

_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_SAMPLED_FRAMES, _SAMPLED_SIDE = 32, 64


def stats_of(values: np.ndarray) -> Stats:
    """Over one episode's rows."""
    rows = values.astype(float).reshape(len(values), *(values.shape[1:] or (1,)))
    return {name: each.tolist() for name, each in _measure(rows).items()} | {"count": [len(rows)]}


def picture_stats(frames: np.ndarray) -> Stats:
    """For each colour, in 0 .. 1, over a sample of the pixels."""
    every, stride = -(-len(frames) // _SAMPLED_FRAMES), -(-max(frames.shape[1:]) // _SAMPLED_SIDE)
    found = _measure(frames[::every, ::stride, ::stride].reshape(-1, 3, 1, 1) / 255)
    return {name: each.tolist() for name, each in found.items()} | {"count": [len(frames)]}


def pooled(episodes: Sequence[Mapping[str, list]]) -> Stats:
    """Quantiles are averaged over the episodes, as lerobot's are. The rest is exact."""
    columns = {name: np.array([each[name] for each in episodes]) for name in episodes[0]}
    counts = columns.pop("count").ravel()
    found = {name: np.average(each, axis=0, weights=counts) for name, each in columns.items()}

    spreads = columns["std"] ** 2 + (columns["mean"] - found["mean"]) ** 2
    found["std"] = np.sqrt(np.average(spreads, axis=0, weights=counts))
    found |= {"min": columns["min"].min(axis=0), "max": columns["max"].max(axis=0)}
    return {name: each.tolist() for name, each in found.items()} | {"count": [int(counts.sum())]}


def _measure(rows: np.ndarray) -> dict[str, np.ndarray]:
    found = {name: getattr(rows, name)(axis=0) for name in ("min", "max", "mean", "std")}
    return found | dict(zip(_QUANTILES, np.quantile(rows, [*_QUANTILES.values()], 0), strict=True))
