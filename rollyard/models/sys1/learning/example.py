"""One training example: a T record with the questions of its moment, or a G question."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rollyard.models.card import Card
from rollyard.models.sys1.backbones.interface import AIMS
from rollyard.models.sys1.channels import codec_of
from rollyard.models.sys1.hand_frame import HandFrame, yaw_and_tilt
from rollyard.models.sys1.learning.from_records import request_of
from rollyard.models.sys1.learning.loss import BRIDGE, CONTROL, GENERAL
from rollyard.models.sys1.numbers import MAX_OBJECTS, grasp_features
from rollyard.models.sys1.prompt import Prompt, prompt_of
from rollyard.models.sys1.request import (
    STATUS,
    WHICH_TARGET,
    Candidate,
    ObjectRecord,
    Question,
    Region,
)
from rollyard.platform.core.case import Split
from rollyard.platform.core.embodiment import Embodiment
from rollyard.platform.core.policy import Status
from rollyard.platform.core.seeding import random_stream
from rollyard.platform.records.labels import points_down
from rollyard.platform.records.record import ObjectTruth, Record, Targets
from rollyard.platform.records.shard import Shard

NOWHERE = 9.0  # a point outside every view
_TARGET_SHARE = 0.3  # of moments at which the target is also asked for among regions or records

type _Answer = tuple[int, Sequence[int]]  # a question's loss term, and its valid candidates


@dataclass(frozen=True, slots=True)
class Example:
    """Its prompt holds no pixels, so that it is cheap to pass between processes."""

    prompt: Prompt
    frame: int | None
    picture: int | None
    reference: int | None
    shows: tuple[bool, ...]  # for each view
    answers: Sequence[_Answer]  # the controls' first
    path: np.ndarray | None = None  # [H, PATH_SIZE], with the shift in metres
    actions: np.ndarray | None = None  # [H, A], as the robot's codec gives them
    spots: np.ndarray | None = None  # [AIMS + N, 2 V + GRASP_SIZE]: points, then the grasp
    names: Sequence[Sequence[str]] = ()  # the phrases that single out each of the first few
    things: tuple[tuple[str, str], ...] = ()  # the colour and the noun of every object
    radii: np.ndarray | None = None  # [few, V], on the scale of the points

    @property
    def is_scanned(self) -> bool:
        """Whether some of its objects are a user's own, which have no colour to go by."""
        return not all(colour for colour, _ in self.things)

    @property
    def escalates(self) -> bool:
        return STATUS.candidates.index(Status.ESCALATE) in self.answers[0][1]

    def with_pixels(self, shard: Shard, card: Card) -> Prompt:
        views: list[np.ndarray | None] = [None] * len(self.shows)
        if self.frame is not None:
            views = [shard.views[name][self.frame] for name in card.data.views]
        elif self.picture is not None:
            views[-1] = shard.pictures[self.picture]
        return replace(
            self.prompt,
            views=tuple(v if shown else None for v, shown in zip(views, self.shows, strict=True)),
            references=() if self.reference is None else (shard.pictures[self.reference],),
        )


def examples_of(shard: Shard, card: Card, split: Split = "train") -> list[Example]:
    """A variant with no weight on B or G does not see those records."""
    learning, bridges = card.models.sys1.learning, defaultdict(list)
    for row in shard.questions("B", split) if learning.bridge_weight else ():
        bridges[row.frame, row.instruction].append(row)

    examples = []
    for record in shard.records("T", split):
        rows = bridges[record.inputs.frame, record.inputs.instruction]
        asked = [(Question(row.question, row.candidates), row.answers) for row in rows]
        examples += _robot(shard, record, asked, card)
    for record in shard.records("G", split) if learning.general_weight else ():
        prompt = prompt_of(request_of(shard, record.inputs), card)
        answers = [(0, ()), (0, ()), (GENERAL, record.targets.answers)]
        examples.append(_without_pixels(prompt, record, answers))
    return examples


def _robot(
    shard: Shard, record: Record, asked: list[tuple[Question, Sequence[int]]], card: Card
) -> list[Example]:
    """One arm under Sys0 teaches the trajectory, and so does any other hand while it points down.
    Those other robots also have a readout of their own, for whatever drives them."""
    targets, examples = record.targets, []
    robot = card.robot(record.inputs.embodiment) if record.inputs.embodiment else None
    if not targets.actions and _teaches_path(shard, record):
        examples.append(_with_path(shard, record, asked, card))
    if robot and (targets.actions or not robot.action_size):
        examples.append(_own_channels(shard, record, robot, card))
    return examples


def _teaches_path(shard: Shard, record: Record) -> bool:
    assert shard.measured and record.inputs.frame is not None
    if shard.measured.tcp.shape[1] > 1:
        return False
    if not record.inputs.embodiment:
        return True
    return points_down(np.array([shard.measured.tcp[record.inputs.frame, 0], *record.targets.tcp]))


def _own_channels(shard: Shard, record: Record, robot: Embodiment, card: Card) -> Example:
    targets, prompt = record.targets, prompt_of(request_of(shard, record.inputs, (), robot), card)
    answers = _controls(targets, card) if targets.status else []
    rows = np.array(targets.actions)
    if targets.mask.path and targets.mask.timing:
        rows = targets.plan.rows
    actions = codec_of(robot).actions(rows) if len(rows) else None
    example = replace(_without_pixels(prompt, record, answers), actions=actions)
    if not targets.objects:
        return example
    assert shard.measured and record.inputs.frame is not None
    first_hand = HandFrame.at(shard.measured.tcp[record.inputs.frame, 0])
    return _with_objects(example, first_hand, targets.objects, card)


def _with_path(
    shard: Shard, record: Record, asked: list[tuple[Question, Sequence[int]]], card: Card
) -> Example:
    targets, objects = record.targets, record.targets.objects
    learning = card.models.sys1.learning
    if learning.bridge_weight and targets.mask.phase:
        asked += _target_question(record, card)

    request = request_of(shard, record.inputs, [question for question, _ in asked])
    prompt = prompt_of(request, card, objects)
    answers = [*_controls(targets, card), *((BRIDGE, valid) for _, valid in asked)]
    assert prompt.tcp
    example, hand = _without_pixels(prompt, record, answers), HandFrame.at(prompt.tcp)

    if targets.mask.path and targets.mask.timing:
        tcp, is_open = np.array(targets.tcp), np.array(targets.gripper) > 0
        (yaws, tilts), shift = yaw_and_tilt(tcp), hand.from_base(tcp[:, :3])
        path = np.column_stack([shift, hand.turn_to(yaws), is_open, hand.change_to(tilts)])
        example = replace(example, path=path.astype(np.float32))
    return _with_objects(example, hand, objects, card)


def _controls(targets: Targets, card: Card) -> list[_Answer]:
    phases = card.data.phases if targets.mask.phase else ()
    return [
        (CONTROL, [STATUS.candidates.index(targets.status)]),
        (CONTROL, [phases.index(targets.phase)]) if targets.phase in phases else (0, ()),
    ]


def _with_objects(
    example: Example, hand: HandFrame, objects: Sequence[ObjectTruth], card: Card
) -> Example:
    if objects and card.models.sys1.learning.pointing_weight:
        # Of a fuller table it learns to point at the first few, and at whatever is asked for.
        names = [_names(each, objects) for each in objects[:MAX_OBJECTS]]
        radii = np.array([[2 * x[2] for x in each.spots] for each in objects[:MAX_OBJECTS]])
        example = replace(example, spots=_spots(hand, objects), names=names, radii=radii)
    return replace(example, things=tuple((each.colour, each.noun) for each in objects))


def _without_pixels(prompt: Prompt, record: Record, answers: Sequence[_Answer]) -> Example:
    inputs, shows = record.inputs, tuple(view is not None for view in prompt.views)
    bare = replace(prompt, views=(), references=())
    return Example(bare, inputs.frame, inputs.picture, inputs.reference, shows, answers)


def _names(own: ObjectTruth, objects: Sequence[ObjectTruth]) -> list[str]:
    others = {word for each in objects if each is not own for word in (each.colour, each.noun)}
    return [own.description, *(w for w in (own.colour, own.noun) if w and w not in others)]


def _spots(hand: HandFrame, objects: Sequence[ObjectTruth]) -> np.ndarray:
    rows = np.array(
        [
            [*(2 * at - 1 for spot in each.spots for at in spot[:2]), *grasp_features(hand, each)]
            for each in objects
        ],
        np.float32,
    )
    aims = np.full((AIMS, rows.shape[1]), NOWHERE, np.float32)
    for row, each in zip(rows, objects, strict=True):
        if each.role:
            aims[int(each.role != "target")] = row
    return np.concatenate([aims, rows])


def _target_question(record: Record, card: Card) -> list[tuple[Question, Sequence[int]]]:
    """Candidates reach only their own score, so true places in them tell the path nothing."""
    objects, random = (
        record.targets.objects,
        random_stream(record.group.episode, record.inputs.frame),
    )
    if len(objects) < 2 or random.random() >= _TARGET_SHARE:
        return []

    kind, view = random.integers(4), int(random.integers(len(card.data.views)))
    offered: dict[Candidate, bool] = {}
    for each in objects:
        x, y, radius = each.spots[view]
        if kind < 2:
            offered[ObjectRecord(each.description, each.position if kind else None)] = False
        elif 0 < x < 1 and 0 < y < 1:
            box = np.clip([x - radius, y - radius, x + radius, y + radius], 0, 1)
            offered[Region(box.tolist(), card.data.views[view])] = False
        else:
            continue
        offered[next(reversed(offered))] = each.role == "target"

    valid = np.flatnonzero(list(offered.values())).tolist()
    return [(Question(WHICH_TARGET, tuple(offered)), valid)] if valid else []
