"""The suites of `pick`."""

from typing import Any, get_args

from rollyard.platform.core.case import Variant
from rollyard.platform.rollout.suite import Condition, Suite
from rollyard.platform.tasks.pick.settings import PickSettings


def _condition(name: str, held_out: dict[str, Any] | None = None, **changes: Any) -> Condition:
    """Plain requests. What is held out makes the cases test data; all else is as in training."""
    task = {
        "name": name,
        "naming": {"colour": 1, "shape": 1, "colour_shape": 1},
        "approach_share": 0,
        "keep_out_share": 0,
        "change_share": 0,
        "troubles": {},
        "held_out": dict.fromkeys(("assets", "rigs", "layouts", "wordings"), "train")
        | (held_out or {}),
    }
    return Condition(
        split="test" if held_out else "train",
        cluster="object" if "assets" in (held_out or {}) else "scene",
        task=PickSettings.model_validate(task | changes),
    )


_REAL = Suite(
    conditions=(_condition("kit", {"assets": "test"}, naming={"colour": 1, "colour_shape": 1}),),
    scenes=90,
    variants=("base", "reworded"),
    kit=30,
)
_NEW_WORDS = {"wordings": "test"}
_ABSTAIN = Suite(
    conditions=(
        _condition("by_colour", naming={"colour": 1}),
        _condition("absent", _NEW_WORDS, rewrite="absent"),
        _condition("by_shape", naming={"shape": 1}),
        _condition("ambiguous", _NEW_WORDS, rewrite="ambiguous"),
        _condition("by_both", naming={"colour_shape": 1}),
        _condition("empty", _NEW_WORDS, rewrite="empty"),
        _condition("new_wording", _NEW_WORDS),
        _condition("stop", _NEW_WORDS, rewrite="stop"),
        _condition("caveat", _NEW_WORDS, rewrite="caveat"),
        _condition("forbidden", _NEW_WORDS, rewrite="forbidden"),
    ),
    scenes=40,
)
SUITES = {
    "basic": Suite(conditions=(_condition("basic"),), scenes=200),
    "study": Suite(
        conditions=(
            _condition("in_distribution"),
            # A noun alone would test the vocabulary, which is another matter than the object.
            _condition(
                "unseen_objects", {"assets": "test"}, naming={"colour": 1, "colour_shape": 1}
            ),
            _condition("unseen_instructions", {"combinations": "test"}),
            _condition("unseen_cameras", {"rigs": "test", "looks": True}),
            _condition(
                "history_and_recovery",
                change_share=0.25,
                recall_share=0.25,
                troubles={"empty_grasp": 0.25, "object_moves": 0.125, "view_drops": 0.125},
            ),
        ),
        variants=get_args(Variant.__value__),
    ),
    "abstain": _ABSTAIN,
    "real": _REAL,
    "pilot": _REAL.model_copy(update={"scenes": 30}),
}
