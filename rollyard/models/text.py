"""Words as hashed ids, so that the compact models need no vocabulary and no download."""

import re
import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

VOCABULARY = 4096  # id 0 is padding
MAX_WORDS = 96
WORD_WIDTH = 32
_LENGTH_STEP = 16  # so that batches have few shapes


@lru_cache(maxsize=1 << 16)
def _ids(text: str) -> list[int]:
    # The newest words come last, so those are kept.
    words = re.findall(r"\w+|[^\w\s]", text.lower())[-MAX_WORDS:] or [""]
    return [1 + zlib.crc32(word.encode()) % (VOCABULARY - 1) for word in words]


def tokenize(texts: Sequence[str], step: int = _LENGTH_STEP) -> Tensor:
    """`[N, L]`, last word first: a word's position then does not depend on older text."""
    rows = [_ids(text) for text in texts]
    tokens = np.zeros((len(rows), -(-max(map(len, rows)) // step) * step), np.int64)
    for row, ids in zip(tokens, rows, strict=True):
        row[: len(ids)] = ids[::-1]
    return torch.from_numpy(tokens)


def tokenize_alike(texts: Sequence[str]) -> Tensor:
    """In one shape. A pass with several texts would record a CUDA graph for each mix of lengths."""
    return tokenize(texts, MAX_WORDS)


class TextEncoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.words = nn.Embedding(VOCABULARY, WORD_WIDTH)
        self.mix = nn.Conv1d(WORD_WIDTH, width, 3, padding=1)
        self.norm = nn.LayerNorm(width)
        # A word that training never met then says little.
        nn.init.normal_(self.words.weight, std=0.1)

    def forward(self, tokens: Tensor) -> Tensor:
        """Each text as a whole, `[N, D]`."""
        present = (tokens > 0)[..., None]
        words = nn.functional.gelu(self.mix((self.words(tokens) * present).mT).mT)
        return self.norm((words * present).sum(dim=1) / present.sum(dim=1))
