"""The suites that every staged task has."""

from typing import Any, get_args

from rollyard.platform.core.case import Variant
from rollyard.platform.rollout.suite import Condition, Suite

_SEEN = dict.fromkeys(("assets", "rigs", "layouts", "wordings"), "train")
_UNSEEN: dict[str, dict[str, Any]] = {
    "objects": {"assets": "test"},
    "wordings": {"wordings": "test"},
    "cameras": {"rigs": "test", "looks": True},
    "layouts": {"layouts": "test"},
}


def suites_of(kind: str) -> dict[str, Suite]:
    """`study` holds out one thing at a time, and asks for two things in each scene, in two ways."""
    conditions = [Condition.model_validate({"task": kind})]
    for name, held_out in _UNSEEN.items():
        task = {"kind": kind, "name": f"{kind}_unseen_{name}", "held_out": _SEEN | held_out}
        cluster = "object" if "assets" in held_out else "scene"
        conditions.append(
            Condition.model_validate({"split": "test", "cluster": cluster, "task": task})
        )
    return {"study": Suite(conditions=tuple(conditions), variants=get_args(Variant.__value__))}
