"""Offline probes of Sys1's choices: right, calibrated, and steady when the question is varied."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
from pydantic import BaseModel

from rollyard.models.sys1.model import Sys1
from rollyard.models.sys1.request import ImageBlock, Question, Sys1Request
from rollyard.platform.evaluation.statistics.intervals import rate_interval
from rollyard.platform.records.record import UNKNOWN, Record

_BINS = 10
_REWORDING = "Tell me this, please: {}"


@dataclass(frozen=True)
class Probed:
    record: Record
    probabilities: np.ndarray
    reordered: int  # what was picked with the candidates reversed, by its first place
    reworded: int
    blind: int | None  # what was picked without the views, where `unknown` is then right


class ProbeScore(BaseModel):
    checkpoint: str
    kind: str
    questions: int
    accuracy: float
    low: float
    high: float
    """Clustered by source episode."""
    chance: float
    calibration_error: float
    """The mean gap between confidence and accuracy, in ten bins of confidence."""
    same_when_reordered: float
    same_when_reworded: float
    unknown_without_views: float | None
    by_topic: dict[str, float]


def probe_batch(model: Sys1, asked: Sequence[tuple[Record, Sys1Request]]) -> list[Probed]:
    replies = model.decide_all([_varied(request) for _, request in asked])
    blinded = {
        row: _without_views(request)
        for row, (_, request) in enumerate(asked)
        if UNKNOWN in request.questions[0].candidates
    }
    guesses = (reply.answers[0].index for reply in model.decide_all([*blinded.values()]))
    blind = dict(zip(blinded, guesses, strict=True))

    found = []
    for row, ((record, _), reply) in enumerate(zip(asked, replies, strict=True)):
        plain, reordered, reworded = reply.answers
        place = len(plain.probabilities) - 1 - reordered.index
        found.append(Probed(record, plain.probabilities, place, reworded.index, blind.get(row)))
    return found


def _varied(request: Sys1Request) -> Sys1Request:
    (question,) = request.questions
    reordered = Question(question.text, question.candidates[::-1])
    reworded = Question(_REWORDING.format(question.text), question.candidates)
    return replace(request, questions=(question, reordered, reworded))


def _without_views(request: Sys1Request) -> Sys1Request:
    blocks = tuple(each for each in request.context if not isinstance(each, ImageBlock))
    return replace(request, context=blocks)


def score_probes(checkpoint: str, found: Sequence[Probed]) -> ProbeScore:
    records, picks = (
        [each.record for each in found],
        [each.probabilities.argmax() for each in found],
    )
    right = np.array([pick in r.targets.answers for pick, r in zip(picks, records, strict=True)])
    span = rate_interval(right.tolist(), [record.group.episode for record in records])

    confidence = np.array([each.probabilities.max() for each in found])
    gaps = np.histogram(confidence, _BINS, (0, 1 + 1e-6), weights=confidence - right)[0]
    topics = np.array([record.topic for record in records])
    blind = [p.record.inputs.candidates[p.blind] == UNKNOWN for p in found if p.blind is not None]
    return ProbeScore(
        checkpoint=checkpoint,
        kind=records[0].kind,
        questions=len(found),
        accuracy=span.value,
        low=span.low,
        high=span.high,
        chance=fmean(len(r.targets.answers) / len(r.inputs.candidates) for r in records),
        calibration_error=np.abs(gaps).sum() / len(found),
        same_when_reordered=np.equal(picks, [each.reordered for each in found]).mean(),
        same_when_reworded=np.equal(picks, [each.reworded for each in found]).mean(),
        unknown_without_views=fmean(blind) if blind else None,
        by_topic={topic: right[topics == topic].mean() for topic in sorted(set(topics.tolist()))},
    )
