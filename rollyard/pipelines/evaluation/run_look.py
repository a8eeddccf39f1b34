"""The look of a run's scenes. It moves a policy's score, so it is never chosen in silence."""

from collections.abc import Sequence

from rollyard.models.card import Card
from rollyard.platform.core.dressing import LookName
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.progress import warn
from rollyard.platform.evaluation.results import Run


def look_for(asked: LookName | None, cards: Sequence[Card]) -> LookName:
    """By default one that every checkpoint was trained on, and the plain one if either will do."""
    trained = [each.data.looks for each in cards if each.data.looks]
    if asked:
        if count := sum(asked not in looks for looks in trained):
            warn(f"{count} of these checkpoints never saw the {asked} look in training.")
        return asked

    if all("plain" in looks for looks in trained):
        return "plain"
    if all("realistic" in looks for looks in trained):
        warn("The scenes have the realistic look, since the checkpoints were trained on it.")
        return "realistic"
    raise RollyardError(
        "Some of these checkpoints were trained on the plain look alone, and some on the "
        "realistic one. Choose with --look, or evaluate them apart."
    )


def require_same_look(reference: Run, look: str | None, drawn_by: str) -> None:
    """Cases pair across looks and renderers, but a world model stands in for one of each."""
    if reference.results.env != "sim" or not look:
        return
    if reference.results.look != look:
        raise RollyardError(
            f"{reference.name} has the {reference.results.look} look, and the world model's run "
            f"has the {look} one. Run both with the same --look."
        )
    if reference.results.drawn_by != drawn_by:
        raise RollyardError(
            f"{reference.name} is drawn by {reference.results.drawn_by}, and the first frames of "
            f"the world model's run by {drawn_by}. Run both with the same --renderer."
        )
