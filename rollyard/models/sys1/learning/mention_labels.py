"""Where each name of an instruction points, and which of them is the target's."""

from collections.abc import Sequence

import numpy as np
import torch

from rollyard.models.sys1.backbones.interface import AIMS
from rollyard.models.sys1.learning.example import NOWHERE, Example
from rollyard.models.sys1.learning.loss import MentionLabels
from rollyard.models.sys1.learning.wording import Worded

_MOST = 8  # names, as many as an instruction of `tidy` has


def mention_labels(
    examples: Sequence[Example], worded: Sequence[Worded], size: int, dice: Sequence[int]
) -> tuple[MentionLabels, np.ndarray]:
    """With each name's row of `Example.spots` `[B, M, size]`, which is NaN where there is none.

    A name that fits several objects points at any one of them, and is no aim's.
    """
    words, chosen = (np.zeros((len(examples), count), np.int64) for count in (_MOST, AIMS))
    spots = np.full((len(examples), _MOST, size), np.nan, np.float32)
    for row, (example, said, throw) in enumerate(zip(examples, worded, dice, strict=True)):
        if example.spots is None:
            continue
        for slot, (name, places) in enumerate(said.latest_names()[:_MOST]):
            words[row, slot], spots[row, slot] = places.start, NOWHERE
            if name.fits:
                spots[row, slot] = example.spots[AIMS + name.fits[throw % len(name.fits)]]
            if len(name.fits) == 1 and name.text == len(said.texts) - 1:
                chosen[row, (example.spots[:AIMS] == spots[row, slot]).all(1)] = 1 + places.start
    return MentionLabels(torch.from_numpy(words), torch.from_numpy(chosen)), spots
