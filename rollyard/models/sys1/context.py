"""Which blocks of a context fit the budget."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from rollyard.models.sys1.request import (
    Block,
    ChannelBlock,
    ImageBlock,
    StateBlock,
    TextBlock,
    TransitionBlock,
)
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.policy import HISTORY

_NEEDED = ("task", "constraint", "body", "channels", "view", "reference")
_WANTED = ("history", "failure", "note", "analysis")  # in this order, the newest of each first
_LATEST_ROUNDS = 2  # these go before any failure; older rounds go after


def pack_context(blocks: Sequence[Block], budget: int, cost: Callable[[Block], int]) -> list[Block]:
    """Whole blocks, oldest first. A replaced task becomes a note, and an outdated view goes."""
    current = _current(sorted(blocks, key=lambda block: block.timestamp))
    kept = {index for index, block in enumerate(current) if block.role in _NEEDED}
    spent = sum(cost(current[index]) for index in kept)
    if spent > budget:
        raise RollyardError(
            f"The task, constraints, state and images take {spent} tokens, and the model reads "
            f"{budget}. Shorten them, or raise the budget of a pretrained backbone."
        )

    history, failures, *others = (
        [index for index in reversed(range(len(current))) if current[index].role == role]
        for role in _WANTED
    )
    order = [history[:_LATEST_ROUNDS], failures, history[_LATEST_ROUNDS:], *others]
    rounds = 0
    for index in (index for group in order for index in group):
        is_round, price = isinstance(current[index], TransitionBlock), cost(current[index])
        if spent + price <= budget and rounds + is_round <= HISTORY:
            kept.add(index)
            spent, rounds = spent + price, rounds + is_round
    return [current[index] for index in sorted(kept)]


def _current(blocks: list[Block]) -> list[Block]:
    latest = {_subject(block): index for index, block in enumerate(blocks)}
    current: list[Block] = []
    for index, block in enumerate(blocks):
        if _subject(block) is None or latest[_subject(block)] == index:
            current.append(block)
        elif isinstance(block, TextBlock):
            current.append(replace(block, role="note"))
        elif block.timestamp == blocks[latest[_subject(block)]].timestamp:
            raise RollyardError(
                f"The context holds {_subject(block)} twice with one timestamp. Keep one, or "
                "give an image another view_id or the role 'reference'."
            )
    return current


def _subject(block: Block) -> str | None:
    """What a later block of the same subject replaces."""
    if isinstance(block, ImageBlock) and block.role == "view":
        return f"the view '{block.view_id}'"
    if isinstance(block, StateBlock):
        return "the body state"
    if isinstance(block, ChannelBlock):
        return "the robot's channels"
    return "the task" if block.role == "task" else None
