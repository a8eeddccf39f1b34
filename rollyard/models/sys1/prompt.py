"""A request as one model reads it: within its budget, with each view and number in its slot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rollyard.models.card import Card
from rollyard.models.sys1.backbones.costs import budget_and_cost
from rollyard.models.sys1.context import pack_context
from rollyard.models.sys1.numbers import number_rows
from rollyard.models.sys1.request import (
    PHASE,
    PICTURE,
    STATUS,
    WHICH_TARGET,
    ImageBlock,
    Question,
    Region,
    StateBlock,
    Sys1Request,
    TextBlock,
    TransitionBlock,
)
from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.records.record import ObjectTruth

CONTROLS = (STATUS, PHASE)  # every prompt's first questions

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

    @property
    def can_plan(self) -> bool:
        return self.tcp is not None and any(view is not None for view in self.views)


def prompt_of(request: Sys1Request, card: Card, truth: Sequence[ObjectTruth] = ()) -> Prompt:
    """Only a privileged model reads `truth`, and no request can hold it."""
    blocks = pack_context(request.context, *budget_and_cost(card))
    texts = sorted(
        (each for each in blocks if isinstance(each, TextBlock)),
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
    numbers, filled = number_rows(card, state, request.delay, rounds, cameras, objects)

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
        observed_at=max((each.timestamp for each in (state, *views) if each), default=0.0),
        objects=tuple(each.description for each in objects),
    )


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
