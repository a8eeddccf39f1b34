"""A pretrained VLM's own answers: how likely it is to reply with each option's letter."""

from string import ascii_uppercase

import torch
from torch import Tensor

from rollyard.models.sys1.backbones.vlm_reader import VlmReader
from rollyard.models.sys1.numbers import describe_body
from rollyard.models.sys1.prompt import Prompt
from rollyard.models.sys1.request import Candidate, Question, Region
from rollyard.platform.core.errors import RollyardError


def option_likelihoods(reader: VlmReader, prompt: Prompt) -> list[Tensor]:
    """For each of the prompt's questions, log-probabilities over its candidates."""
    if not prompt.questions:
        return []
    form, body = reader.form, body_line(prompt)
    # SmolVLM opens its reply with this word, and only then gives the letter.
    closing = form.closing + form.reply("Answer:")
    rows = [form.words(body + _lettered(each)) + closing for each in prompt.questions]
    hidden = reader.continue_rows(reader.read([reader.script(prompt)]), rows)
    nexts = reader.log_likelihoods(hidden[range(len(rows)), [len(row) - 1 for row in rows]])

    letters = torch.tensor([[form.words(c)[-1], form.words(f" {c}")[-1]] for c in ascii_uppercase])
    return [
        likely[letters[: len(question.candidates)]].logsumexp(dim=-1).log_softmax(dim=-1)
        for likely, question in zip(nexts, prompt.questions, strict=True)
    ]


def body_line(prompt: Prompt) -> str:
    return f"{describe_body(prompt.numbers[0])}\n" if prompt.tcp else ""


def _lettered(question: Question) -> str:
    if len(question.candidates) > len(ascii_uppercase):
        raise RollyardError("The native interface takes up to 26 candidates. Give fewer.")
    options = (
        f"{a}. {_text(c)}" for a, c in zip(ascii_uppercase, question.candidates, strict=False)
    )
    return "\n".join(
        [f"Question: {question.text}", "Choices:", *options, "Answer with the letter."]
    )


def _text(candidate: Candidate) -> str:
    if isinstance(candidate, str):
        return candidate
    if isinstance(candidate, Region):
        return (
            f"the box {[round(each, 2) for each in candidate.box]} of the {candidate.view_id} view"
        )
    place = f" at {[round(each, 3) for each in candidate.position]}" if candidate.position else ""
    return candidate.description + place
