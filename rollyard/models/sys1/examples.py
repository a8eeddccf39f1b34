"""Sys1's training examples: a T record with the B questions of its moment, or a G question."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from rollyard.models.card import Card, Scale
from rollyard.models.scaling import fit_scale, normalise
from rollyard.models.sys1.network import BRIDGE, CONTROL, GENERAL, Sys1Batch
from rollyard.models.sys1.prompt import (
    PHASE,
    STATUS,
    Prompt,
    Question,
    body_features,
    context_text,
    pack,
)
from rollyard.platform.contracts.policy import HORIZON
from rollyard.platform.geometry.pose import yaw_of
from rollyard.platform.records.record import Inputs, Record
from rollyard.platform.records.shard import Shard

_NO_PATH = np.zeros((HORIZON, 5))


@dataclass(frozen=True, slots=True)
class _Example:
    prompt: Prompt
    answers: Sequence[tuple[int, Sequence[int]]]  # for each question: its term, and valid places
    path: np.ndarray | None = None  # [H, 5]: shift, turn, and 1 for an open gripper


class Sys1Examples:
    def __init__(self, shards: Sequence[Shard], card: Card) -> None:
        self._robot: list[_Example] = []
        self._general: list[_Example] = []
        for shard in shards:
            train = {
                kind: [each for each in records if each.provenance.split == "train"]
                for kind, records in shard.records.items()
            }
            bridges = defaultdict(list)
            for record in train["B"]:
                bridges[_moment(record.inputs)].append(record)
            self._robot += [_robot(shard, t, bridges[_moment(t.inputs)]) for t in train["T"]]
            self._general += [_general(shard, g, card.data.views[-1]) for g in train["G"]]

    def __len__(self) -> int:
        return len(self._robot)

    def fit_scales(self) -> dict[str, Scale]:
        paths = np.array([_NO_PATH if each.path is None else each.path for each in self._robot])
        return {
            "body": fit_scale(np.array([each.prompt.body for each in self._robot]), floor=0.02),
            "shift": fit_scale(paths[..., :3], floor=0.01, centred=False),
        }

    def batch(self, card: Card, random: np.random.Generator, size: int, share: slice) -> Sys1Batch:
        general = round(size * card.models.sys1.general_share) * bool(self._general)
        drawn = [self._robot[i] for i in random.integers(len(self._robot), size=size - general)]
        drawn += [self._general[i] for i in random.integers(len(self._general) or 1, size=general)]
        examples = drawn[share]

        prompts = pack([each.prompt for each in examples], card)
        valid = np.zeros(prompts.candidates.shape, bool)
        terms = np.zeros(prompts.questions.shape, np.int64)
        for row, example in enumerate(examples):
            for column, (term, answers) in enumerate(example.answers):
                terms[row, column] = term
                valid[row, column, list(answers)] = True

        paths = np.array([_NO_PATH if each.path is None else each.path for each in examples])
        return Sys1Batch(
            prompts=prompts,
            valid=torch.from_numpy(valid),
            term=torch.from_numpy(terms),
            shift=torch.from_numpy(normalise(paths[..., :3], card.scales["shift"])),
            turn=torch.from_numpy(paths[..., 3]).float(),
            is_open=torch.from_numpy(paths[..., 4]).float(),
            has_path=torch.tensor([each.path is not None for each in examples]),
        )


def _moment(inputs: Inputs) -> tuple[int | None, str]:
    return inputs.frame, inputs.instruction


def _robot(shard: Shard, record: Record, bridges: Sequence[Record]) -> _Example:
    inputs, targets, frame = record.inputs, record.targets, record.inputs.frame
    assert frame is not None and shard.measured and shard.executed
    state, delay = shard.measured.at(frame), inputs.plan_start - inputs.observed_until

    questions = [
        STATUS,
        PHASE,
        *(Question(b.inputs.question, b.inputs.candidates) for b in bridges),
    ]
    answers: list[tuple[int, Sequence[int]]] = [
        (CONTROL, [STATUS.candidates.index(targets.status)]),
        (CONTROL, [PHASE.candidates.index(targets.phase)]) if targets.mask.phase else (0, []),
        *((BRIDGE, each.targets.answers) for each in bridges),
    ]

    path = None
    if targets.mask.path and targets.mask.timing:
        tcp = np.array(targets.tcp)
        turn = yaw_of(tcp) - yaw_of(state.tcp)
        path = np.column_stack([tcp[:, :3] - state.tcp[:3], turn, np.array(targets.gripper) > 0])

    prompt = Prompt(
        text=context_text(inputs.notes, inputs.instruction),
        views={name: frames[frame] for name, frames in shard.views.items()},
        reference=None if inputs.reference is None else shard.pictures[inputs.reference],
        body=body_features(state, shard.executed.gripper[frame, 0], delay),
        questions=questions,
    )
    return _Example(prompt, answers, path)


def _general(shard: Shard, record: Record, view: str) -> _Example:
    inputs = record.inputs
    prompt = Prompt(
        text=context_text(inputs.notes, inputs.question),
        views={} if inputs.picture is None else {view: shard.pictures[inputs.picture]},
        reference=None if inputs.reference is None else shard.pictures[inputs.reference],
        body=None,
        questions=[Question(inputs.question, inputs.candidates)],
    )
    return _Example(prompt, [(GENERAL, record.targets.answers)])
