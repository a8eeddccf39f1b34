"""Sys1's training set in memory, and the batches drawn from it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from rollyard.models.card import Card, Port, Scale, fit_scale
from rollyard.models.sys1.backbones.interface import AIMS
from rollyard.models.sys1.backbones.words import (
    MAX_WORDS,
    UNKNOWN_WORD,
    extend_vocabulary,
    split_words,
)
from rollyard.models.sys1.batch import pack, words_of
from rollyard.models.sys1.channels import fit_port, scaled_actions
from rollyard.models.sys1.layers.pointer import GRASP_SIZE
from rollyard.models.sys1.learning.example import Example, examples_of
from rollyard.models.sys1.learning.loss import Sys1Batch
from rollyard.models.sys1.numbers import MAX_OBJECTS
from rollyard.models.sys1.prompt import Prompt, controls_of
from rollyard.models.training.loading import map_in_processes
from rollyard.platform.core.case import Split
from rollyard.platform.core.policy import HISTORY, HORIZON
from rollyard.platform.records.shard import Shard

# How often a goal gets a word that the compact backbone has never seen, to make it used to them.
_STRAY_WORD, _STRANGE_NOUN = 0.25, 0.25
# How often it knows no noun of a scanned object, so that it learns to rely on its detector.
_UNKNOWN_NOUNS = 0.75


class Sys1Examples:
    def __init__(
        self, shards: Sequence[Shard], card: Card, loaders: int = 0, split: Split = "train"
    ) -> None:
        made = map_in_processes(lambda i: examples_of(shards[i], card, split), len(shards), loaders)
        found = [(shard, each) for shard, some in zip(shards, made, strict=True) for each in some]
        self._robot = [pair for pair in found if pair[1].frame is not None]
        self._general = [pair for pair in found if pair[1].frame is None]

    def __len__(self) -> int:
        return len(self._robot)

    def fitted(self, card: Card) -> Card:
        scales, words = card.scales or {"shift": self._shift_scale()}, card.words
        if card.models.sys1.is_compact:
            examples = [each for _, each in (*self._robot, *self._general)]
            questions = {
                *controls_of(card),
                *(q for each in examples for q in each.prompt.questions),
            }
            texts = [text for each in examples for _, text in each.prompt.texts]
            texts += [name for each in examples for name in each.prompt.objects]
            texts += [names[0] for each in examples for names in each.names]
            texts += [t for q in questions for t in (q.text, *map(words_of, q.candidates))]
            words = extend_vocabulary(words, texts)
        ports = card.ports | self._ports(card)
        return card.model_copy(update={"scales": scales, "words": words, "ports": ports})

    def batch(self, card: Card, random: np.random.Generator, size: int, share: slice) -> Sys1Batch:
        general = round(size * card.models.sys1.learning.general_share) * bool(self._general)
        drawn = [self._robot[i] for i in random.integers(len(self._robot), size=size - general)]
        drawn += [self._general[i] for i in random.integers(len(self._general) or 1, size=general)]
        drawn, dice = drawn[share], random.random((size, 4 + MAX_OBJECTS))[share].tolist()

        prompts, sought = [], []
        for (shard, example), throws in zip(drawn, dice, strict=True):
            prompts.append(_varied(example.with_pixels(shard, card), example, card, *throws[:4]))
            sought.append(
                [n[int(t * len(n))] for n, t in zip(example.names, throws[4:], strict=False)]
            )
        packed = pack(prompts, card, sought)

        count, pointed = len(drawn), 2 * len(card.data.views)
        valid = np.zeros(packed.candidates.shape, bool)
        terms = np.zeros(packed.questions.shape, np.int64)
        paths = np.zeros((count, 1, HORIZON, 5), np.float32)
        spots = np.full((count, AIMS + MAX_OBJECTS, pointed + GRASP_SIZE), np.nan, np.float32)
        for row, (_, example) in enumerate(drawn):
            for column, (term, answers) in enumerate(example.answers):
                terms[row, column] = term
                for answer in answers:
                    valid[row, column, answer] = True
            if example.path is not None:
                paths[row] = example.path
            if example.spots is not None:
                spots[row, : len(example.spots)] = example.spots
        paths[..., :3] /= card.scales["shift"].spread

        labels = torch.from_numpy(spots).nan_to_num()
        return Sys1Batch(
            prompts=packed,
            valid=torch.from_numpy(valid),
            term=torch.from_numpy(terms),
            path=torch.from_numpy(paths),
            has_path=torch.tensor([each.path is not None for _, each in drawn]),
            actions=torch.from_numpy(_chunks([each for _, each in drawn], card)),
            has_action=torch.tensor([each.actions is not None for _, each in drawn]),
            points=labels[..., :pointed].unflatten(-1, (-1, 2)).contiguous(),
            grasps=labels[..., pointed:].contiguous(),
            has_point=torch.from_numpy(~np.isnan(spots[..., 0])),
        )

    def _ports(self, card: Card) -> dict[str, Port]:
        found = defaultdict(list)
        for _, each in self._robot:
            if each.actions is not None:
                found[each.prompt.robot].append(
                    (each.prompt.channels, each.actions, each.prompt.texts)
                )
        ports = {}
        for key, rows in sorted(found.items()):
            states, chunks, texts = zip(*rows, strict=True)
            port = card.ports.get(key) or fit_port(states, chunks)
            ports[key] = port.model_copy(update={"worded": port.worded or any(texts)})
        return ports

    def _shift_scale(self) -> Scale:
        paths = [each.path[:, :3] for _, each in self._robot if each.path is not None]
        return fit_scale(np.array(paths or np.zeros((1, 3)), float), floor=0.01, centred=False)


def _chunks(examples: Sequence[Example], card: Card) -> np.ndarray:
    """`[B, H, A]`, padded to the longest and the widest of any robot."""
    longest = max((each.horizon for each in card.ports.values()), default=0)
    widest = max((len(each.anchors) for each in card.ports.values()), default=0)
    actions = np.zeros((len(examples), longest, widest), np.float32)
    for row, each in enumerate(examples):
        if each.actions is not None and each.prompt.channels is not None:
            own = scaled_actions(card.ports[each.prompt.robot], each.prompt.channels, each.actions)
            actions[row, :, : own.shape[1]] = own[-1]  # which stands in past the episode's end
            actions[row, : len(own), : own.shape[1]] = own
    return actions


def _varied(
    prompt: Prompt,
    example: Example,
    card: Card,
    forget: float,
    noun: float,
    stray: float,
    at: float,
) -> Prompt:
    config = card.models.sys1
    if forget < config.learning.history_dropout:
        filled = prompt.has_numbers.copy()
        filled[1 : 1 + HISTORY] = False
        prompt = replace(prompt, has_numbers=filled)
    if not (config.is_compact and prompt.texts and example.frame is not None):
        return prompt

    if config.detector and noun < _UNKNOWN_NOUNS:
        prompt = replace(prompt, unknown=example.nouns)
    *older, (role, goal) = prompt.texts
    if noun < _STRANGE_NOUN and example.spare_noun:
        colour = example.spare_noun.partition(" ")[0]
        goal = goal.replace(example.spare_noun, f"{colour} {UNKNOWN_WORD}")
    if stray < _STRAY_WORD and sum(len(split_words(t)) for _, t in prompt.texts) < MAX_WORDS:
        words = goal.split()
        words.insert(int(at * (len(words) + 1)), UNKNOWN_WORD)
        goal = " ".join(words)
    return replace(prompt, texts=(*older, (role, goal)))
