"""Ids and random streams that follow from their labels alone, on any machine."""

import json
from collections.abc import Iterable, Mapping

import numpy as np
import xxhash


def stable_id(*labels: object) -> str:
    """Sixteen hex digits that give none of the labels away."""
    return xxhash.xxh3_64_hexdigest(json.dumps(labels, sort_keys=True).encode())


def random_stream(*labels: object) -> np.random.Generator:
    return np.random.default_rng(int(stable_id(*labels), 16))


def drawn_by_share[T: str](shares: Mapping[T, float], *labels: object) -> T:
    names = sorted(shares)
    bounds = np.cumsum([shares[each] for each in names])
    return names[bounds.searchsorted(random_stream(*labels).random() * bounds[-1], side="right")]


def pick[T](random: np.random.Generator, options: Iterable[T]) -> T:
    """One of the options as it is, where `random.choice` would make a NumPy scalar of it."""
    listed = list(options)
    return listed[int(random.integers(len(listed)))]
