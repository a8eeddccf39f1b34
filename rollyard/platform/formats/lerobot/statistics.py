"""The statistics that LeRobot's policies normalise by, of one episode or of a whole data set."""

import warnings

import numpy as np

type Stats = dict[str, list]

_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_SAMPLED_FRAMES, _SAMPLED_SIDE = 32, 64
_KEPT_NUMBERS = 1 << 20  # of one column, for its quantiles


class ColumnTally:
    """Takes a column piece by piece. A missing value, which is NaN or infinite, does not count.

    Quantiles cannot be pooled from pieces, so the rows are kept: all of them, or of a column too
    large for that, a random sample.
    """

    def __init__(self, rows: int, shape: tuple[int, ...]) -> None:
        self._rows, self._shape = rows, shape or (1,)
        self._share = _KEPT_NUMBERS / (rows * np.prod(self._shape))
        self._random, self._kept = np.random.default_rng(0), list[np.ndarray]()
        self._count, self._mean, self._squares = np.zeros((3, *self._shape))
        self._low, self._high = np.full((2, *self._shape), np.nan)

    def add(self, values: np.ndarray) -> None:
        rows = values.astype(float).reshape(len(values), *self._shape)
        rows[np.isinf(rows)] = np.nan
        self._kept.append(rows[self._random.random(len(rows)) < self._share])
        self._low = np.fmin(self._low, np.fmin.reduce(rows))
        self._high = np.fmax(self._high, np.fmax.reduce(rows))

        count = np.isfinite(rows).sum(axis=0)
        mean = np.nansum(rows, axis=0) / np.maximum(count, 1)
        shift, weight = mean - self._mean, count / np.maximum(self._count + count, 1)
        self._squares += np.nansum((rows - mean) ** 2, axis=0) + shift**2 * self._count * weight
        self._mean += shift * weight
        self._count += count

    def stats(self) -> Stats:
        std = np.sqrt(self._squares / np.maximum(self._count, 1))
        found = {"min": self._low, "max": self._high, "mean": self._mean, "std": std}
        kept = np.concatenate(self._kept)
        quantile = np.nanquantile if np.isnan(kept).any() else np.quantile  # the first is slow
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            found |= zip(_QUANTILES, quantile(kept, [*_QUANTILES.values()], axis=0), strict=True)
        # JSON has no NaN, which is what a number that is always missing comes to.
        return {k: np.nan_to_num(x).tolist() for k, x in found.items()} | {"count": [self._rows]}


def stats_of(values: np.ndarray) -> Stats:
    tally = ColumnTally(len(values), values.shape[1:])
    tally.add(values)
    return tally.stats()


def histogram_of(frames: np.ndarray) -> np.ndarray:
    """`[3, 256]`, from a sample of the pixels. Each colour sums to the number of frames, so that
    episodes' histograms add up to the data set's."""
    every, stride = -(-len(frames) // _SAMPLED_FRAMES), -(-max(frames.shape[1:]) // _SAMPLED_SIDE)
    pixels = frames[::every, ::stride, ::stride].reshape(-1, 3)
    counts = np.array([np.bincount(colour, minlength=256) for colour in pixels.T])
    return counts * len(frames) / len(pixels)


def picture_stats(histogram: np.ndarray) -> Stats:
    """For each colour, from 0 to 1."""
    levels, frames = np.arange(256) / 255, histogram[0].sum()
    shares, used = histogram / frames, np.where(histogram > 0, levels, np.nan)
    mean = shares @ levels
    found = {"min": np.nanmin(used, axis=1), "max": np.nanmax(used, axis=1), "mean": mean}
    found["std"] = np.sqrt((shares * (levels - mean[:, None]) ** 2).sum(axis=1))
    for name, share in _QUANTILES.items():
        found[name] = levels[(shares.cumsum(axis=1) >= share).argmax(axis=1)]
    return {k: x.reshape(3, 1, 1).tolist() for k, x in found.items()} | {"count": [round(frames)]}
