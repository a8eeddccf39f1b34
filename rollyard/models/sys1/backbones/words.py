"""The compact backbone's vocabulary: the words of its training data, kept in its card."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

CAPACITY = 1024  # ids, of which 0 is padding and 1 any unknown word
MAX_WORDS = 128
UNKNOWN_WORD = "\N{REPLACEMENT CHARACTER}"

_FIRST_ID = 2


@lru_cache(maxsize=1 << 17)
def split_words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+|[^\w\s]", text.lower()))


def extend_vocabulary(known: Sequence[str], texts: Iterable[str]) -> tuple[str, ...]:
    """Known words keep their ids, and new ones follow by frequency while there is room."""
    counts: Counter[str] = Counter()
    for text, count in Counter(texts).items():
        counts.update(dict.fromkeys(split_words(text), count))
    new = sorted(counts.keys() - {*known, UNKNOWN_WORD}, key=lambda word: (-counts[word], word))
    return (*known, *new)[: CAPACITY - _FIRST_ID]


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self._ids = {word: index for index, word in enumerate(words, _FIRST_ID)}
        self.encode = lru_cache(maxsize=1 << 17)(self._encode)

    def _encode(self, text: str) -> list[int]:
        """Last word first: a word's position then does not depend on older text."""
        return [self._ids.get(word, 1) for word in reversed(split_words(text))]


vocabulary_of = lru_cache(maxsize=16)(Vocabulary)
