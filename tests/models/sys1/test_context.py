from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rollyard import ImageBlock, RollyardError, TextBlock, TransitionBlock
from rollyard.models.sys1.context import pack_context

ARM, IMAGE = (0.5, 0, 0.2, 0, 0.1), np.zeros((4, 4, 3), np.uint8)


def cost(block):
    return len(block.text) if block.type == "text" else 10


def round_at(time, role="history"):
    return TransitionBlock(ARM, None, ARM, ARM, role, timestamp=time)


def test_what_goes_first_as_the_budget_shrinks():
    named = {
        "old goal": TextBlock("o" * 10, timestamp=0),
        "analysis": TextBlock("a" * 10, "analysis", timestamp=8),
        "failure": round_at(1, "failure"),
        **{f"round {time}": round_at(time) for time in (2, 3, 4, 5)},
        "reference": ImageBlock(IMAGE, role="reference", timestamp=6),
        "goal": TextBlock("g" * 10, timestamp=7),
    }
    names = {block.timestamp: name for name, block in named.items()}
    kept = [
        {names[block.timestamp] for block in pack_context([*named.values()], budget, cost)}
        for budget in range(80, 10, -10)
    ]
    dropped = [(more - fewer).pop() for more, fewer in pairwise(kept)]
    assert dropped == ["analysis", "old goal", "round 3", "failure", "round 4", "round 5"]
    assert kept[-1] == {"goal", "reference"} and "round 2" not in kept[0]
    with pytest.raises(RollyardError, match="take 20 tokens, and the model reads 19"):
        pack_context([*named.values()], 19, cost)


@given(
    st.lists(
        st.tuples(st.sampled_from(["task", "note", "failure", "analysis"]), st.integers(0, 30))
    ),
    st.integers(30, 200),
)
def test_the_latest_goal_is_always_kept_whole_and_the_budget_holds(texts, budget):
    blocks = [TextBlock("x" * size, role) for role, size in texts]
    packed = pack_context(blocks, budget, cost)
    assert sum(map(cost, packed)) <= budget
    assert [b for b in packed if b.role == "task"] == [b for b in blocks if b.role == "task"][-1:]


def test_a_later_view_replaces_an_earlier_one_and_two_at_once_are_refused():
    late, early = (ImageBlock(IMAGE, "front", timestamp=time) for time in (2, 1))
    assert [block.timestamp for block in pack_context([late, early], 99, cost)] == [2]
    with pytest.raises(RollyardError, match="view 'front' twice"):
        pack_context([late, late], 99, cost)
