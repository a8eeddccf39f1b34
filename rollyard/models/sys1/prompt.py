"""What Sys1 is asked, packed into tensors the same way for training and for deciding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rollyard.models.card import Card
from rollyard.models.scaling import normalise
from rollyard.models.text import tokenize
from rollyard.models.vision import resized
from rollyard.platform.contracts.observation import ArmState
from rollyard.platform.contracts.policy import Phase, Status
from rollyard.platform.geometry.pose import yaw_of

BODY_SIZE = 8


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    candidates: Sequence[str]


STATUS = Question("What is the status?", [each.value for each in Status])
PHASE = Question("What is the phase?", [each.value for each in Phase])


@dataclass(frozen=True, slots=True)
class Prompt:
    text: str
    views: Mapping[str, np.ndarray]
    reference: np.ndarray | None
    body: np.ndarray | None  # [BODY_SIZE]
    questions: Sequence[Question]


def context_text(notes: Sequence[str], instruction: str) -> str:
    return " | ".join([*notes, instruction])


def body_features(state: ArmState, commanded_opening: float, delay: float) -> np.ndarray:
    yaw = yaw_of(state.tcp)
    return np.array(
        [*state.tcp[:3], np.cos(yaw), np.sin(yaw), state.gripper, commanded_opening, delay]
    )


@dataclass(frozen=True)
class PromptBatch:
    """B prompts with V views and up to Q questions of up to C candidates."""

    text: Tensor  # [B, L]
    views: Tensor  # uint8 [B, V, H, W, 3]
    has_view: Tensor  # [B, V]
    references: Tensor  # uint8 [R + 1, H, W, 3]; row 0 is blank
    reference_owner: Tensor  # [R + 1], the prompt of each
    reference_of: Tensor  # [B], 0 for none
    body: Tensor  # [B, BODY_SIZE]
    has_body: Tensor  # [B]
    phrases: Tensor  # [U, L], each distinct question and candidate once
    questions: Tensor  # [B, Q], rows of `phrases`
    candidates: Tensor  # [B, Q, C], rows of `phrases`; 0 is padding


def pack(prompts: Sequence[Prompt], card: Card, words: int = 0) -> PromptBatch:
    """The text is padded to at least `words`."""
    names, size, count = card.data.views, card.data.image_size, len(prompts)
    views = np.zeros((count, len(names), size, size, 3), np.uint8)
    has_view = np.zeros((count, len(names)), bool)
    references, owners = [np.zeros((size, size, 3), np.uint8)], [0]
    reference_of = np.zeros(count, np.int64)

    most = max(len(each.candidates) for prompt in prompts for each in prompt.questions)
    table = np.zeros((count, max(len(p.questions) for p in prompts), 1 + most), np.int64)
    phrases: dict[str | None, int] = {None: 0}

    for row, prompt in enumerate(prompts):
        for column, name in enumerate(names):
            if name in prompt.views:
                views[row, column], has_view[row, column] = resized(prompt.views[name], size), True
        if prompt.reference is not None:
            reference_of[row] = len(references)
            references.append(resized(prompt.reference, size))
            owners.append(row)
        for column, question in enumerate(prompt.questions):
            texts = (question.text, *question.candidates)
            table[row, column, : len(texts)] = [phrases.setdefault(t, len(phrases)) for t in texts]

    scale = card.scales["body"]
    body = np.array([scale.mean if each.body is None else each.body for each in prompts])
    return PromptBatch(
        text=tokenize([prompt.text for prompt in prompts], words),
        views=torch.from_numpy(views),
        has_view=torch.from_numpy(has_view),
        references=torch.from_numpy(np.stack(references)),
        reference_owner=torch.tensor(owners),
        reference_of=torch.from_numpy(reference_of),
        body=torch.from_numpy(normalise(body, scale)),
        has_body=torch.tensor([prompt.body is not None for prompt in prompts]),
        phrases=tokenize([phrase or "" for phrase in phrases]),
        questions=torch.from_numpy(table[..., 0]),
        candidates=torch.from_numpy(table[..., 1:]),
    )
