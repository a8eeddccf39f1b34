"""Normalisation by training statistics. It stays in NumPy, so bf16 weights cannot round it."""

import numpy as np

from rollyard.models.card import Scale


def fit_scale(values: np.ndarray, floor: float | np.ndarray, centred: bool = True) -> Scale:
    """`floor` keeps a quantity that hardly varies from being blown up into noise."""
    values = values.reshape(-1, values.shape[-1])
    mean = values.mean(axis=0) * centred
    spread = np.maximum(np.sqrt(((values - mean) ** 2).mean(axis=0)), floor)
    return Scale(mean=mean.tolist(), spread=spread.tolist())


def normalise(values: np.ndarray, scale: Scale) -> np.ndarray:
    return ((values - scale.mean) / scale.spread).astype(np.float32)


def denormalise(values: np.ndarray, scale: Scale) -> np.ndarray:
    return values * scale.spread + scale.mean
