"""What a detector would find in a training batch, drawn from the labels.

The real one costs more than the rest of a step, and would name only the few scanned objects of the
training. The figures are SigLIP's on scanned objects, from `benchmarks/naming.py`.
"""

from collections.abc import Sequence

import numpy as np
import torch

from rollyard.models.sys1.backbones.compact_inputs import NAMES, SPOTS, Findings
from rollyard.models.sys1.learning.wording import Worded

_WRONG, _GAIN = -10.5, 10.0  # the mean score of a wrong object, and what the right one adds
_OF_NAME, _OF_OBJECT, _OF_VIEW = 2.0, 2.2, 1.9  # the spreads of the noise
# Lowers the scores of an absent object's name, so that a mere doubt does not stop the arm.
_ABSENT = -4.0
# How often an object is missed, is hard to make out, or is that because the hand is over it.
_MISSED, _UNCLEAR, _COVERED = 0.04, 0.08, 0.45
_SPURIOUS = 0.15  # of spare spots
# With the simulator's own names, how often there are no findings, or a wrong object fits in part.
_NONE, _LOOKALIKE = 0.25, 0.3


def drawn_findings(
    worded: Sequence[Worded],
    circles: np.ndarray,
    near_hand: np.ndarray,
    has_view: np.ndarray,
    length: int,
    dice: np.ndarray,
    noise: np.ndarray,
) -> tuple[Findings, np.ndarray]:
    """With flags `[B, length]` for the words of all names.

    `circles` are `[B, V, SPOTS, 3]`, and `near_hand` is `[B, SPOTS]`. `dice` are uniform and
    `noise` normal, both of `dice_shape`.
    """
    count = len(worded)
    slots, in_name = np.zeros((count, length), np.int64), np.zeros((count, length), bool)
    fits, asked = np.zeros((count, NAMES, 1, SPOTS), bool), np.zeros((count, NAMES), bool)
    for row, each in enumerate(worded):
        for slot, (name, words) in enumerate(each.latest_names()):
            in_name[row, words] = True
            if slot < NAMES:
                slots[row, words], asked[row, slot] = slot + 1, True
                fits[row, slot, 0, [x for x in name.fits if x < SPOTS]] = True

    is_strange = np.array([each.is_strange for each in worded])
    asked &= (is_strange | (dice[:, 0, 0, 0, 0] > _NONE))[:, None]
    is_known = ~is_strange[:, None, None, None]
    unclear = dice[:, :1, ..., 1] < np.where(near_hand, _COVERED, _UNCLEAR)[:, None, None]
    strength = np.where(unclear, dice[..., 2], 1) * np.where(is_known, dice[:, :, :1, :1, 3], 1)
    lookalike = is_known & (dice[:, :, :1, :, 4] < _LOOKALIKE)
    scores = (
        _WRONG
        + _GAIN * np.where(fits, strength, lookalike * dice[:, :, :1, :, 5])
        + _ABSENT * (~is_known & ~fits.any(axis=3, keepdims=True))
        + _OF_NAME * noise[:, :, :1, :1, 0]
        + _OF_OBJECT * noise[:, :, :1, :, 1]
        + _OF_VIEW * noise[..., 2]
    )

    own, is_inside = dice[:, 1], (np.abs(circles[..., :2]) < 1).all(axis=-1)
    places = (
        circles[..., :2] + (0.012 + 0.1 * circles[..., 2:].clip(0, 0.5)) * noise[:, 0, ..., 3:5]
    )
    is_spurious = (np.arange(SPOTS) == SPOTS - 1) & ~is_inside & (own[..., 0] < _SPURIOUS)
    places = np.where(is_inside[..., None], places, 2 * dice[:, 2, ..., :2] - 1)
    seen = ((is_inside & (own[..., 0] > _MISSED)) | is_spurious) & has_view[..., None]
    parts = (slots, asked, places.astype(np.float32), seen, scores.astype(np.float32))
    return Findings(*map(torch.from_numpy, parts)), in_name


def dice_shape(count: int, views: int) -> tuple[int, ...]:
    return count, NAMES, views, SPOTS, 6
