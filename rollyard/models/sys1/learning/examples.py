"""Sys1's training set in memory, and the batches drawn from it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from random import Random

import numpy as np
import torch

from rollyard.models.card import Card, Port, Scale, fit_scale
from rollyard.models.sys1.backbones.compact_inputs import SPOTS, CompactInputs
from rollyard.models.sys1.backbones.interface import AIMS
from rollyard.models.sys1.backbones.words import extend_vocabulary
from rollyard.models.sys1.batch import pack, words_of
from rollyard.models.sys1.channels import fit_port, scaled_actions
from rollyard.models.sys1.layers.path_readout import PATH_SIZE
from rollyard.models.sys1.layers.pointer import GRASP_SIZE
from rollyard.models.sys1.learning.example import NOWHERE, Example, examples_of
from rollyard.models.sys1.learning.findings import dice_shape, drawn_findings
from rollyard.models.sys1.learning.loss import SpottingLabels, Sys1Batch
from rollyard.models.sys1.learning.mention_labels import mention_labels
from rollyard.models.sys1.learning.mirror import mirrored
from rollyard.models.sys1.learning.wording import Worded, Wording
from rollyard.models.sys1.numbers import MAX_OBJECTS, PER_METRE
from rollyard.models.sys1.prompt import Prompt, controls_of
from rollyard.models.training.loading import map_in_processes
from rollyard.platform.core.case import Split
from rollyard.platform.core.policy import HISTORY, HORIZON
from rollyard.platform.records.shard import Shard

_WITH_COLOUR = 0.6  # of the names of absent objects
_NEAR = 0.12 * PER_METRE  # from the hand to a grasp


class Sys1Examples:
    def __init__(
        self, shards: Sequence[Shard], card: Card, loaders: int = 0, split: Split = "train"
    ) -> None:
        made = map_in_processes(lambda i: examples_of(shards[i], card, split), len(shards), loaders)
        found = [(shard, each) for shard, some in zip(shards, made, strict=True) for each in some]
        self._robot = [pair for pair in found if pair[1].frame is not None]
        self._general = [pair for pair in found if pair[1].frame is None]
        self._wording = Wording([x for _, x in self._robot], bool(card.models.sys1.detector))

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
        config, seeds = card.models.sys1, random.integers(1 << 62, size=size)[share].tolist()
        drawn, prompts, worded, sought, pointing = drawn[share], [], [], [], []
        for row, ((shard, example), dice) in enumerate(zip(drawn, map(Random, seeds), strict=True)):
            prompt = example.with_pixels(shard, card)
            if config.learning.mirror_share and dice.random() < config.learning.mirror_share:
                example, prompt = mirrored(example, prompt)
                drawn[row] = shard, example
            words = (
                self._wording.varied(example, dice) if config.is_compact else Worded(prompt.texts)
            )
            prompt = replace(prompt, texts=words.texts)
            is_forgotten = dice.random() < config.learning.history_dropout
            prompts.append(_forgetful(prompt) if is_forgotten else prompt)
            worded.append(words)
            names, rows = self._pointing(example, words, card, dice)
            sought.append(names)
            pointing.append(rows)
        packed = pack(prompts, card, sought)

        count, pointed = len(drawn), 2 * len(card.data.views)
        valid = np.zeros(packed.candidates.shape, bool)
        terms = np.zeros(packed.questions.shape, np.int64)
        paths = np.zeros((count, 1, HORIZON, PATH_SIZE), np.float32)
        spots = np.full((count, AIMS + MAX_OBJECTS, pointed + GRASP_SIZE), np.nan, np.float32)
        for row, (_, example) in enumerate(drawn):
            for column, (term, answers) in enumerate(example.answers):
                terms[row, column] = term
                for answer in answers:
                    valid[row, column, answer] = True
            if example.path is not None:
                paths[row] = example.path
            spots[row, : len(pointing[row])] = pointing[row]
        paths[..., :3] /= card.scales["shift"].spread

        mentions = None
        if config.mentions:
            mentions, named = mention_labels([x for _, x in drawn], worded, spots.shape[-1], seeds)
            spots = np.concatenate([spots, named], axis=1)

        labels = torch.from_numpy(spots).nan_to_num()
        batch = Sys1Batch(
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
            mentions=mentions,
        )
        if not config.detector:
            return batch
        shape = dice_shape(size, len(card.data.views))
        throws, noise = random.random(shape)[share], random.standard_normal(shape)[share]
        return _with_findings(batch, [each for _, each in drawn], worded, throws, noise)

    def _pointing(
        self, example: Example, worded: Worded, card: Card, random: Random
    ) -> tuple[list[str], np.ndarray]:
        """Names to point at, and the labels of the aims and of those."""
        if example.spots is None:
            return [], np.empty((0, 2 * len(card.data.views) + GRASP_SIZE))
        names = [*map(random.choice, example.names)]
        spots = example.spots[: AIMS + len(names)].copy()
        fits = [x for x in worded.names[-1].fits if x < len(names)] if worded.names else []
        if len(fits) > 1 and spots[0, 0] == NOWHERE:
            # It learns to point at all that an ambiguous name fits, and so sees that they differ.
            spots[0] = spots[AIMS + random.choice(fits)]
        if example.is_scanned:
            return ([], spots[:AIMS]) if card.models.sys1.detector else (names, spots)

        # Something that is not there, but may share a colour or a noun with what is.
        colour, noun = (
            random.choice(random.choice((example.things, self._wording.things)))[i] for i in (0, 1)
        )
        colour *= random.random() < _WITH_COLOUR
        if len(names) < MAX_OBJECTS and all(
            x != noun or colour not in ("", c) for c, x in example.things
        ):
            names.append(f"{colour} {noun}".strip())
            spots = np.vstack([spots, np.full_like(spots[:1], NOWHERE)])
        return names, spots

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


def _forgetful(prompt: Prompt) -> Prompt:
    filled = prompt.has_numbers.copy()
    filled[1 : 1 + HISTORY] = False
    return replace(prompt, has_numbers=filled)


def _with_findings(
    batch: Sys1Batch,
    examples: Sequence[Example],
    worded: Sequence[Worded],
    dice: np.ndarray,
    noise: np.ndarray,
) -> Sys1Batch:
    inputs, has_view = batch.prompts.inputs, batch.prompts.has_view.numpy()
    assert isinstance(inputs, CompactInputs)
    count, views = has_view.shape
    circles = np.full((count, views, SPOTS, 3), NOWHERE, np.float32)
    near_hand = np.zeros((count, SPOTS), bool)
    for row, each in enumerate(examples):
        if each.spots is not None and each.radii is not None:
            own = each.spots[AIMS:][:MAX_OBJECTS]
            circles[row, :, : len(own), :2] = (
                own[:, : 2 * views].reshape(-1, views, 2).swapaxes(0, 1)
            )
            circles[row, :, : len(own), 2] = each.radii.T
            near_hand[row, : len(own)] = (own[:, 2 * views :][:, :3] ** 2).sum(axis=1) < _NEAR**2

    length = inputs.text.shape[1]
    findings, in_name = drawn_findings(worded, circles, near_hand, has_view, length, dice, noise)
    is_known = torch.tensor([each.spots is not None for each in examples])
    return replace(
        batch,
        prompts=replace(batch.prompts, inputs=replace(inputs, prompts=(), findings=findings)),
        spotting=SpottingLabels(torch.from_numpy(in_name), torch.from_numpy(circles), is_known),
    )
