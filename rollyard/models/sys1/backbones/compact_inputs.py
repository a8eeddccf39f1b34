"""Words and pixels as the compact backbone takes them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from rollyard.models.card import Card
from rollyard.models.sys1.backbones.interface import Phrase
from rollyard.models.sys1.backbones.words import MAX_WORDS, split_words, vocabulary_of
from rollyard.models.sys1.prompt import Prompt
from rollyard.models.vision import resized
from rollyard.platform.core.errors import RollyardError

NAMES, SPOTS = 3, 8  # that a detector compares: the latest names, and objects in each view

_WORD_STEP = 16
_IN_FORCE = ("task", "constraint")


@dataclass(frozen=True)
class Findings:
    slots: Tensor  # [B, L]: the name that each word is part of, from 1, or 0
    asked: Tensor  # bool [B, NAMES]
    places: Tensor  # [B, V, SPOTS, 2], from -1 to 1
    seen: Tensor  # bool [B, V, SPOTS]
    scores: Tensor  # [B, NAMES, V, SPOTS]


@dataclass(frozen=True)
class CompactInputs:
    text: Tensor  # [B, L]
    in_force: Tensor  # bool [B, L]: words of the goal and its constraints
    images: Tensor  # uint8 [B * V + R, H, W, 3]: the views, then the references
    reference_of: Tensor  # [B], from 1; 0 for none
    phrases: Tensor  # [U, M]
    # With a detector, either the prompts that it is to look at, or in training its findings.
    prompts: Sequence[Prompt] = ()
    findings: Findings | None = None


def shape_key(prompt: Prompt) -> tuple[int, int]:
    """Prompts with one key, and no questions, give tensors of the shapes that each gives alone."""
    words = sum(len(split_words(text)) for _, text in prompt.texts)
    return _round_up(words, _WORD_STEP), len(prompt.references)


def compact_inputs(
    prompts: Sequence[Prompt], phrases: Sequence[Phrase], card: Card
) -> CompactInputs:
    vocabulary, size = vocabulary_of(card.words), card.data.image_size
    if any(len(prompt.references) > 1 for prompt in prompts):
        raise RollyardError("The compact backbone reads one reference image. Give only one.")

    parts = [[(role, vocabulary.encode(text)) for role, text in p.texts[::-1]] for p in prompts]
    text = _padded([[word for _, ids in each for word in ids] for each in parts], _WORD_STEP)
    in_force = [sum(len(ids) for role, ids in each if role in _IN_FORCE) for each in parts]

    pictures = [view for prompt in prompts for view in prompt.views]
    references = [picture for prompt in prompts for picture in prompt.references]
    # Few distinct sizes, here and below, since each takes a cuDNN plan and a CUDA graph of its own.
    spare = _round_up(len(references), max(len(prompts) // 16, 1))
    images = np.zeros((len(pictures) + spare, size, size, 3), np.uint8)
    for row, picture in enumerate([*pictures, *references]):
        if picture is not None:
            is_large = card.models.sys1.detector and len(picture) > size
            images[row] = _shrunk(picture, size) if is_large else resized(picture, size)

    has_reference = np.array([len(prompt.references) for prompt in prompts])
    worded = [vocabulary.encode(str(each[0]))[:MAX_WORDS] for each in phrases]
    worded += [[]] * (-len(worded) % len(prompts))
    return CompactInputs(
        text=text,
        in_force=torch.arange(text.shape[1]) < torch.tensor(in_force)[:, None],
        images=torch.from_numpy(images),
        reference_of=torch.from_numpy(has_reference.cumsum() * has_reference),
        phrases=_padded(worded, 4),
        prompts=prompts if card.models.sys1.detector else (),
    )


def _shrunk(picture: np.ndarray, size: int) -> np.ndarray:
    """To the pixels that a view drawn at this size would have, which are not smoothed."""
    return np.asarray(Image.fromarray(picture).resize((size, size), Image.Resampling.NEAREST))


def _padded(rows: Sequence[list[int]], step: int) -> Tensor:
    ids = np.zeros((len(rows), _round_up(max(1, *map(len, rows)), step)), np.int64)
    for row, words in zip(ids, rows, strict=True):
        row[: len(words)] = words
    return torch.from_numpy(ids)


def _round_up(count: int, step: int) -> int:
    return -(-count // step) * step
