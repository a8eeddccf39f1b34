"""Prompts packed into tensors, the same way for training and for deciding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rollyard.models.card import Card
from rollyard.models.sys1.backbones.compact_inputs import CompactInputs, compact_inputs
from rollyard.models.sys1.backbones.interface import Phrase, VlmInputs
from rollyard.models.sys1.channels import scaled_state
from rollyard.models.sys1.hand_frame import HandFrame
from rollyard.models.sys1.numbers import MAX_OBJECTS, PER_METRE
from rollyard.models.sys1.prompt import CONTROLS, Prompt, controls_of, view_slot
from rollyard.models.sys1.request import Candidate, ObjectRecord, Region

PLACE_SIZE = 9  # a region's view from 1 and its box; then 1 and a position in the hand's frame


@dataclass(frozen=True)
class PromptBatch:
    """B prompts with up to Q questions of up to C candidates. Phrase 0 is padding."""

    inputs: CompactInputs | VlmInputs
    has_view: Tensor  # [B, V]
    numbers: Tensor  # [B, S, ROW_SIZE]
    has_numbers: Tensor  # [B, S]
    port: Tensor  # [B]: the index of the robot among the card's ports, or -1
    channels: Tensor  # [B, widest]: that robot's state
    questions: Tensor  # [B, Q] phrases
    candidates: Tensor  # [B, Q, C] phrases
    places: Tensor  # [B, Q, C, PLACE_SIZE]
    objects: Tensor  # [B, MAX_OBJECTS] phrases: the names of a privileged model's objects
    sought: Tensor  # [B, MAX_OBJECTS] phrases to point at, which touch no other output


def pack(
    prompts: Sequence[Prompt], card: Card, sought: Sequence[Sequence[str]] = ()
) -> PromptBatch:
    phrases: dict[Phrase, int] = {("",): 0}
    in_context = not card.models.sys1.is_compact

    def number(*phrase: str | int) -> int:
        return phrases.setdefault(phrase, len(phrases))

    controls = controls_of(card)
    most = max(len(q.candidates) for q in (*controls, *(q for p in prompts for q in p.questions)))
    longest = CONTROLS + max(len(prompt.questions) for prompt in prompts)
    table = np.zeros((len(prompts), longest, 1 + most), np.int64)
    places = np.zeros((len(prompts), longest, most, PLACE_SIZE), np.float32)
    names = np.zeros((2, len(prompts), MAX_OBJECTS), np.int64)

    for column, question in enumerate(controls):
        texts = (question.text, *map(words_of, question.candidates))
        table[:, column, : len(texts)] = [number(text) for text in texts]

    for row, prompt in enumerate(prompts):
        for column, question in enumerate(prompt.questions, CONTROLS):
            asked = (row, question.text) if in_context else (question.text,)
            lead = asked if in_context else ()
            numbers = [number(*asked), *(number(*lead, words_of(c)) for c in question.candidates)]
            table[row, column, : len(numbers)] = numbers
            for index, candidate in enumerate(question.candidates):
                if not isinstance(candidate, str):
                    places[row, column, index] = _place(candidate, prompt, card)
        for kind, given in enumerate((prompt.objects, sought[row] if sought else ())):
            names[kind, row, : len(given)] = [number(name) for name in given]

    ports = {key: index for index, key in enumerate(card.ports)}
    widest = max((len(each.state.mean) for each in card.ports.values()), default=0)
    channels = np.zeros((len(prompts), widest), np.float32)
    for row, prompt in enumerate(prompts):
        if prompt.channels is not None and prompt.robot in ports:
            channels[row, : len(prompt.channels)] = scaled_state(
                card.ports[prompt.robot], prompt.channels
            )

    listed = tuple(phrases)
    return PromptBatch(
        inputs=VlmInputs(prompts, listed) if in_context else compact_inputs(prompts, listed, card),
        has_view=torch.tensor([[view is not None for view in each.views] for each in prompts]),
        numbers=torch.from_numpy(np.stack([each.numbers for each in prompts])),
        has_numbers=torch.from_numpy(np.stack([each.has_numbers for each in prompts])),
        port=torch.tensor([ports.get(each.robot, -1) for each in prompts]),
        channels=torch.from_numpy(channels),
        questions=torch.from_numpy(table[..., 0].copy()),
        candidates=torch.from_numpy(table[..., 1:].copy()),
        places=torch.from_numpy(places),
        objects=torch.from_numpy(names[0]),
        sought=torch.from_numpy(names[1]),
    )


def words_of(candidate: Candidate) -> str:
    if isinstance(candidate, str):
        return candidate if candidate.strip() else "(blank)"
    return "this region" if isinstance(candidate, Region) else words_of(candidate.description)


def _place(candidate: Region | ObjectRecord, prompt: Prompt, card: Card) -> np.ndarray:
    place = np.zeros(PLACE_SIZE)
    if isinstance(candidate, Region):
        place[0] = 1 + view_slot(card, candidate.view_id)
        place[1:5] = 2 * np.array(candidate.box) - 1
    elif candidate.position and prompt.tcp:
        place[5], place[6:] = 1, HandFrame.at(prompt.tcp).from_base(candidate.position) * PER_METRE
    return place
