"""Varies an instruction as the compact backbone learns it, so that new words do not throw it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random

from rollyard.models.sys1.backbones.words import MAX_WORDS, UNKNOWN_WORD, split_words
from rollyard.models.sys1.learning.example import Example

type Words = tuple[str, ...]

_GENERIC = {("object",), ("one",), ("thing",)}
_ARTICLES: tuple[Words, ...] = (("a",), ("an",), ("that",), ("this",), ("my",), ())
_RARE = 0.01  # of instructions that have such a word
# How often each change is made.
_STRAY, _OTHER_ARTICLE, _UNFINISHED = 0.3, 0.1, 0.25
# A ban that has lost its one telling word would teach that any unknown word forbids.
_FORGOTTEN, _FORGOTTEN_IN_BANS = 0.25, 0.06
_STRANGE_NOUN, _STRANGE_NAMES = 0.2, 0.3


@dataclass
class Name:
    """Some words that name objects, in the text with that index."""

    text: int
    start: int
    stop: int
    fits: list[int]  # of the example's things
    modifier: str = ""


@dataclass
class Worded:
    texts: tuple[tuple[str, str], ...]
    names: list[Name] = field(default_factory=list)  # in the order of the texts
    is_strange: bool = False  # only a detector can tell what they name

    def latest_names(self) -> list[tuple[Name, slice]]:
        """Each with its places among the backbone's words. Both count from the last."""
        lengths = [len(split_words(text)) for _, text in self.texts]
        ends = ((name, sum(lengths[name.text :])) for name in reversed(self.names))
        return [(name, slice(end - name.stop, end - name.start)) for name, end in ends]


class Wording:
    def __init__(self, examples: Sequence[Example], has_detector: bool) -> None:
        self._has_detector = has_detector
        scenes = {each.things for each in examples}
        self.things = sorted({thing for each in scenes for thing in each if thing[0]})
        self._nouns = {split_words(noun) for each in scenes for _, noun in each} | _GENERIC
        self._longest = max(map(len, self._nouns))
        self._colours = {word for colour, _ in self.things for word in split_words(colour)}
        self._parts = sorted({x for noun in self._nouns - _GENERIC for x in noun} | self._colours)

        goals = Counter(x.prompt.texts[-1][1] for x in examples if x.things and x.prompt.texts)
        counts: Counter[str] = Counter()
        for text, count in goals.items():
            for word in set(split_words(text)):
                counts[word] += count
        self._usual = {word for word, count in counts.items() if count >= _RARE * goals.total()}

    def varied(self, example: Example, random: Random) -> Worded:
        texts = example.prompt.texts
        if not (example.things and texts):
            return Worded(texts)
        words = [split_words(text) for _, text in texts]
        names = [x for index, each in enumerate(words) for x in self._names(index, each, example)]
        is_strange = self._is_strange(example, names, random)

        is_ban = example.escalates and bool(names) and len(names[-1].fits) == 1
        made = Worded((), [], is_strange)
        for index, ((role, _), old) in enumerate(zip(texts, words, strict=True)):
            new, done = list[str](), 0
            for name in (each for each in names if each.text == index):
                new += self._forgetful(old[done : name.start - 1], is_ban, random)
                new += random.choice(_ARTICLES) if random.random() < _OTHER_ARTICLE else ("the",)
                said = old[name.start : name.stop]
                said = self._reworded(said, name, example, is_strange, random)
                made.names.append(Name(index, len(new), len(new) + len(said), name.fits))
                new, done = [*new, *said], name.stop
            new += self._forgetful(old[done:], is_ban, random)
            if len(new) > 1 and new[-1] in ".!?" and random.random() < _UNFINISHED:
                new.pop()
            if index == len(texts) - 1 and random.random() < _STRAY:
                _insert_stray(new, [x for x in made.names if x.text == index], random)
            made.texts += ((role, " ".join(new)),)
        too_long = sum(text.count(" ") + 1 for _, text in made.texts) > MAX_WORDS
        return Worded(texts, names) if too_long else made

    def _names(self, text: int, words: Words, example: Example) -> list[Name]:
        """Each "the [modifier] noun" that is more than "the object"."""
        found = []
        for start in (at + 1 for at, word in enumerate(words) if word == "the" and example.things):
            spans = [(at, at + n) for n in range(self._longest, 0, -1) for at in (start + 1, start)]
            spans = [(a, b) for a, b in spans if b <= len(words) and words[a:b] in self._nouns]
            if not spans:
                continue
            first, stop = spans[0]
            noun, modifier = words[first:stop], words[start] if first > start else ""
            colour = modifier if modifier in self._colours else ""
            if noun not in _GENERIC or colour:
                fits = [
                    index
                    for index, (own, called) in enumerate(example.things)
                    if colour in ("", own) and (noun in _GENERIC or noun == split_words(called))
                ]
                found.append(Name(text, start, stop, fits, modifier))
        return found

    def _is_strange(self, example: Example, names: Sequence[Name], random: Random) -> bool:
        """Without a detector, a strange name fits nothing, so only one that is absent can be."""
        if self._has_detector and example.is_scanned:
            return True
        most = 1 if self._has_detector else 0
        is_possible = bool(names) and all(len(each.fits) <= most for each in names)
        return is_possible and random.random() < _STRANGE_NAMES

    def _reworded(
        self, said: Words, name: Name, example: Example, is_strange: bool, random: Random
    ) -> Words:
        if is_strange and len(name.fits) < 2:
            return self._made_up(self._has_detector and example.is_scanned, random)
        alike = [each for each in example.things if each[0] == name.modifier]
        is_spare = name.modifier and name.fits and len(alike) == len(name.fits)
        if is_spare and random.random() < _STRANGE_NOUN:
            return name.modifier, *(UNKNOWN_WORD,) * random.choice((1, 1, 1, 2))
        return said

    def _made_up(self, any_words: bool, random: Random) -> Words:
        """A scanned object's name may hold words that mean something else on the plain table."""
        words = [
            random.choice(self._parts) if any_words and random.random() < 0.4 else UNKNOWN_WORD
            for _ in range(random.choice((1, 1, 1, 2, 2, 2, 3, 3, 4, 5)))
        ]
        if len(words) > 1 and random.random() < 0.1:
            words[1:1] = random.choice((("-",), ("'", "s")))
        return tuple(words)

    def _forgetful(self, words: Words, is_ban: bool, random: Random) -> list[str]:
        """Rare words stand in for those that it will meet only later."""
        share = _FORGOTTEN_IN_BANS if is_ban else _FORGOTTEN
        return [
            UNKNOWN_WORD if each not in self._usual and random.random() < share else each
            for each in words
        ]


def _insert_stray(words: list[str], names: Sequence[Name], random: Random) -> None:
    """One unknown word anywhere, or a few outside the names."""
    at, count = random.choice((0, len(words), random.randint(0, len(words)))), 1
    if not any(name.start <= at <= name.stop for name in names):
        count = random.choice((1, 1, 2, 3, 4))
    words[at:at] = [UNKNOWN_WORD] * count
    for name in names:
        name.start += count * (at < name.start)
        name.stop += count * (at < name.stop)
