"""An example as a mirror beside the arm would show it: every y, turn and picture is reversed."""

from dataclasses import replace

import numpy as np

from rollyard.models.sys1.backbones.words import split_words
from rollyard.models.sys1.learning.example import NOWHERE, Example
from rollyard.models.sys1.numbers import ROW_SIZE
from rollyard.models.sys1.prompt import CONTROLS, Prompt
from rollyard.models.sys1.request import Question
from rollyard.platform.core.policy import HISTORY

_SIDES = ("left", "right")

_NUMBERS = np.ones((1 + HISTORY, ROW_SIZE), np.float32)
_NUMBERS[0, [1, 4, 8]] = -1  # the body's y, the sine of its yaw, and its tilt about x
_NUMBERS[1:, 1:20:5] = _NUMBERS[1:, 3:20:5] = -1  # y and yaw, of a round's four poses
_PATH = np.array([1, -1, 1, -1, 1, -1, 1], np.float32)
_GRASP = (1, -1, 1, 1, -1, 1)


def mirrored(example: Example, prompt: Prompt) -> tuple[Example, Prompt]:
    """`prompt` is the example's own, with its pixels.

    It stays as it is unless it shows one arm in Rollyard's scenes, with no word of a side, and with
    no calibration or true state. Questions about a side or a place are left out.
    """
    is_plain = prompt.numbers.shape == _NUMBERS.shape and not prompt.robot
    if not (is_plain and example.things) or any(_has_side(text) for _, text in prompt.texts):
        return example, prompt

    kept = [index for index, each in enumerate(prompt.questions) if _holds_in_a_mirror(each)]
    prompt = replace(
        prompt,
        views=tuple(each if each is None else each[:, ::-1] for each in prompt.views),
        numbers=prompt.numbers * _NUMBERS,
        questions=tuple(prompt.questions[index] for index in kept),
    )
    answers = [*example.answers[:CONTROLS], *(example.answers[CONTROLS + index] for index in kept)]
    path, spots = example.path, example.spots
    if spots is not None:
        signs = np.array((-1, 1) * len(prompt.views) + _GRASP, np.float32)
        spots = np.where(spots == NOWHERE, spots, spots * signs)
    path = path if path is None else path * _PATH
    return replace(example, answers=answers, path=path, spots=spots), prompt


def _holds_in_a_mirror(question: Question) -> bool:
    texts = (question.text, *question.candidates)
    return all(isinstance(each, str) and not _has_side(each) for each in texts)


def _has_side(text: str) -> bool:
    return any(word.startswith(_SIDES) for word in split_words(text))
