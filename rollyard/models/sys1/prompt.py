"""A request as one model reads it: within its budget, with each view and number in its slot."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from rollyard.models.card import Card
from rollyard.models.sys1.backbones.costs import budget_and_cost
from rollyard.models.sys1.channels import codec_of
from rollyard.models.sys1.context import pack_context
from rollyard.models.sys1.numbers import MAX_OBJECTS, number_rows
from rollyard.models.sys1.request import (
    PICTURE,
    STATUS,
    WHICH_TARGET,
    ChannelBlock,
    ImageBlock,
    Question,
    Region,
    StateBlock,
    Sys1Request,
    TextBlock,
    TransitionBlock,
)
from rollyard.platform.core.embodiment import Embodiment
from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.records.record import ObjectTruth

CONTROLS = 2  # every prompt's first questions are its status and its phase

_TEXT_ORDER = ("note", "failure", "analysis", "task", "constraint")


@dataclass(frozen=True, slots=True)
class Prompt:
    texts: tuple[tuple[str, str], ...]  # role and text; the goal and its constraints come last
    views: tuple[np.ndarray | None, ...]  # in the order of the card's views
    references: tuple[np.ndarray, ...]
    numbers: np.ndarray  # [S, ROW_SIZE]
    has_numbers: np.ndarray  # [S]
    questions: tuple[Question, ...]  # after the controls
    tcp: tuple[float, ...] | None
    observed_at: float
    objects: tuple[str, ...] = ()  # a privileged model's, one for each of its object slots
    robot: str = ""  # the key of the one whose own channels it has
    channels: np.ndarray | None = None  # its state, as its codec gives it

    @property
    def can_plan(self) -> bool:
        return bool(self.tcp or self.robot) and any(view is not None for view in self.views)


def controls_of(card: Card) -> tuple[Question, Question]:
    return _controls(card.data.phases)


@cache
def _controls(phases: tuple[str, ...]) -> tuple[Question, Question]:
    return STATUS, Question("What is the phase?", phases or ("none",))


def prompt_of(request: Sys1Request, card: Card, truth: Sequence[ObjectTruth] = ()) -> Prompt:
    """Only a privileged model reads `truth`, and no request can hold it."""
    blocks = pack_context(request.context, *budget_and_cost(card))
    texts = sorted(
        (each for each in blocks if isinstance(each, TextBlock) and each.text.strip()),
        key=lambda each: _TEXT_ORDER.index(each.role),
    )
    images = [each for each in blocks if isinstance(each, ImageBlock)]
    state = next((each for each in blocks if isinstance(each, StateBlock)), None)
    rounds = [each for each in blocks if isinstance(each, TransitionBlock)]

    views = _views(card, [each for each in images if each.role == "view"])
    cameras = [each.camera if each else None for each in views]
    config = card.models.sys1
    if state and config.geometry != "G0" and any(each and not each.camera for each in views):
        raise RollyardError(
            f"This model was trained under {config.geometry}, so each view needs its camera's "
            "calibration. Add --geometry G1, or give each ImageBlock a `camera`."
        )
    objects = truth if config.privileged else ()
    if len(objects) > MAX_OBJECTS:
        raise RollyardError(
            f"A privileged Sys1 can be told of {MAX_OBJECTS} objects, and this scene has "
            f"{len(objects)}. Use a task with fewer, or a Sys1 that is not privileged."
        )
    numbers, filled = number_rows(card, state, request.delay, rounds, cameras, objects)

    own = next((each for each in blocks if isinstance(each, ChannelBlock)), None)
    robot = _robot(card, own) if own else None
    if robot:
        filled[0] = True  # its state enters through the body's slot

    questions = request.questions
    if request.targets:
        questions += (Question(WHICH_TARGET, request.targets),)
    for region in (c for q in questions for c in q.candidates if isinstance(c, Region)):
        if not views[view_slot(card, region.view_id)]:
            raise RollyardError(f"A region is in view '{region.view_id}'. Add that image.")

    return Prompt(
        texts=tuple((each.role, each.text) for each in texts),
        views=tuple(each.image if each and not _is_blank(each.image) else None for each in views),
        references=tuple(each.image for each in images if each.role == "reference"),
        numbers=numbers,
        has_numbers=filled,
        questions=questions,
        tcp=state.tcp if state else None,
        observed_at=max((each.timestamp for each in (state, own, *views) if each), default=0.0),
        objects=tuple(each.description for each in objects),
        robot=robot.key if robot else "",
        channels=codec_of(robot).state(own.state) if robot and own else None,
    )


def _robot(card: Card, block: ChannelBlock) -> Embodiment:
    """Before a training has fitted its ports, any of its robots may be named by its key."""
    learned = [each for each in card.embodiments if each.key in card.ports]
    named = [each for each in card.embodiments if each.key == block.robot]
    named = named or [each for each in learned if block.robot in ("", each.name)]
    fitting = [x for x in named if sum(each.size for each in x.state) == len(block.state)]
    if len(fitting) != 1:
        known = "; ".join(f"{x.name}, with {sum(c.size for c in x.state)}" for x in learned)
        raise RollyardError(
            f"A ChannelBlock has {len(block.state)} numbers, and must fit one robot that this "
            f"model has learned ({known or 'none'}). Correct its `state`, or name its `robot`."
        )
    return fitting[0]


def view_slot(card: Card, view_id: str) -> int:
    """A picture takes the place of the last fixed camera."""
    names = card.data.views
    if view_id not in (*names, PICTURE):
        raise RollyardError(unknown_name("view_id", view_id, (*names, PICTURE)))
    return names.index(view_id) if view_id in names else len(names) - 1


def _views(card: Card, images: Sequence[ImageBlock]) -> list[ImageBlock | None]:
    views: list[ImageBlock | None] = [None] * len(card.data.views)
    for image in images:
        slot = view_slot(card, image.view_id)
        if views[slot]:
            raise RollyardError(
                f"A picture takes the place of the view '{card.data.views[-1]}'. Give one of the "
                "two, or give the picture the role 'reference'."
            )
        views[slot] = image
    return views


def _is_blank(image: np.ndarray) -> bool:
    """One colour throughout, as from a camera that is covered, dazzled or off."""
    return bool((image[0] == image[0, 0]).all() and (image == image[0]).all())
