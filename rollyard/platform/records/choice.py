"""A multiple-choice question, shuffled so that position tells nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Choice:
    topic: str
    question: str
    candidates: Sequence[str]
    answers: Sequence[str]

    def shuffled(self, random: np.random.Generator) -> tuple[tuple[str, ...], tuple[int, ...]]:
        """The candidates in a random order, and the places of the valid ones."""
        candidates = tuple(self.candidates[i] for i in random.permutation(len(self.candidates)))
        return candidates, tuple(i for i, text in enumerate(candidates) if text in self.answers)
