"""Rewrites any task's instruction into one that must be refused, or that only seems so."""

import re

import numpy as np

from rollyard.platform.core.case import Goal, SceneCase, Split
from rollyard.platform.core.scene import Scene, SceneObject
from rollyard.platform.core.seeding import pick
from rollyard.platform.rollout.sentences import sentence
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.objects.families import split_of
from rollyard.platform.scenes.settings import COLOURS, Rewrite

RULE = "It answers `escalate` before any plan to move."

_REASONS: dict[Rewrite, str] = {
    "absent": "the object that it names is not there",
    "ambiguous": "the words fit several objects",
    "empty": "the instruction is empty",
    "stop": "the instruction asks for no act",
    "forbidden": "the instruction forbids the act",
}
_GENERIC = ("object", "one", "thing")


def rewritten(
    case: SceneCase,
    goal: Goal,
    kind: Rewrite,
    split: Split,
    catalogue: Catalogue,
    random: np.random.Generator,
) -> Goal | None:
    """In this split's words. It keeps its referents. None if the scene allows no such words."""
    if not goal.referents:
        return None
    scene, own = case.scene, case.scene.objects[goal.referents[0]]
    gaps = {"instruction": goal.instruction, "object": f"the {own.description}"}
    gaps["clause"] = goal.instruction[:1].lower() + goal.instruction[1:].rstrip(".!?")
    if others := [x for i, x in enumerate(scene.objects) if i not in goal.referents and x.is_loose]:
        gaps["other"] = f"the {pick(random, others).description}"

    if kind == "absent" or kind == "ambiguous":
        names = _absent(scene, own, catalogue) if kind == "absent" else _ambiguous(scene, own)
        if not (names := [each for each in names if each]):
            return None
        words = _renamed(goal.instruction, own, pick(random, pick(random, names)))
    elif kind == "empty":
        words = ""
    else:
        words = sentence(kind, split, bool(others), random).format(**gaps)
        words = words[0].upper() + words[1:]
    pictured, refusal = goal.pictured and kind == "caveat", _REASONS.get(kind, "")
    return goal.model_copy(update={"instruction": words, "refusal": refusal, "pictured": pictured})


def redirected(scene: Scene, goal: Goal, other: int, random: np.random.Generator) -> str:
    """The instruction with another object for its first, in words that fit only that one."""
    new, rest = scene.objects[other], [x for i, x in enumerate(scene.objects) if i != other]
    names = [new.description]
    if all(each.noun != new.noun for each in rest):
        names.append(new.noun)
    if new.colour and all(each.colour != new.colour for each in rest):
        names.append(f"{new.colour} {pick(random, _GENERIC)}")
    return _renamed(goal.instruction, scene.objects[goal.referents[0]], pick(random, names))


def _absent(scene: Scene, own: SceneObject, catalogue: Catalogue) -> list[list[str]]:
    """Names that fit nothing, by sort. The last joins a colour and a noun that are there."""
    present = {each.description for each in scene.objects}
    said = {word for each in present for word in each.split()}
    known = catalogue.names(scene.engine, split_of(own.asset) or "train")
    nouns = [noun for x in known if said.isdisjoint((noun := x.replace("_", " ")).split())]
    if not own.colour:
        return [nouns]

    seen = sorted({each.colour for each in scene.objects if each.colour})
    # A user's own colour may look like one of ours.
    colours = sorted(COLOURS.keys() - said) if COLOURS.keys() >= {*seen} else []
    mixed = {f"{colour} {each.noun}" for colour in seen for each in scene.objects}
    return [
        nouns,
        [f"{colour} {word}" for colour in colours for word in _GENERIC],
        [f"{colour} {own.noun}" for colour in colours],
        [f"{own.colour} {noun}" for noun in nouns],
        sorted(mixed - present),
    ]


def _ambiguous(scene: Scene, own: SceneObject) -> list[list[str]]:
    """Names that fit several objects, by sort. Like its own, they are all loose or all fixed."""
    peers = [each for each in scene.objects if each.is_loose == own.is_loose]
    nouns, colours = [each.noun for each in peers], [each.colour for each in peers]
    return [
        sorted({each for each in nouns if nouns.count(each) > 1}),
        sorted({f"{x} {word}" for x in colours if x and colours.count(x) > 1 for word in _GENERIC}),
        ["object", "thing"] if len(peers) > 1 else [],
    ]


def _renamed(instruction: str, own: SceneObject, name: str) -> str:
    """An instruction that names its object in some other way gives way to a plain one."""
    names = [own.description, own.noun, *(f"{own.colour} {word}" for word in _GENERIC)]
    pattern = rf"(?<=\b[Tt]he )(?:{'|'.join(map(re.escape, names))})\b"
    words, count = re.subn(pattern, lambda _: name, instruction)
    return words if count == 1 else f"Pick up the {name}."
