"""Ids and random streams that follow from their labels alone, on any machine."""

import json

import numpy as np
import xxhash


def stable_id(*labels: object) -> str:
    """Sixteen hex digits that give none of the labels away."""
    return xxhash.xxh3_64_hexdigest(json.dumps(labels, sort_keys=True).encode())


def random_stream(*labels: object) -> np.random.Generator:
    return np.random.default_rng(int(stable_id(*labels), 16))
