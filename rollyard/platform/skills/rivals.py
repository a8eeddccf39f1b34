"""Requests that might have been made of a scene, in place of the one that was."""

import re
from collections.abc import Iterator

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.scene import SceneObject
from rollyard.platform.skills.table import names_of


def rivals_of(case: SceneCase) -> Iterator[SceneCase]:
    """Each has one of the named objects exchanged for another of its kind, in the same words."""
    goal, objects = case.goals[0], case.scene.objects
    for place, named in enumerate(goal.referents):
        for other, thing in enumerate(objects):
            if other in goal.referents or _kind(thing) != _kind(objects[named]):
                continue
            if (words := _renamed(case, named, other)) != goal.instruction:
                referents = (*goal.referents[:place], other, *goal.referents[place + 1 :])
                rival = goal.model_copy(update={"instruction": words, "referents": referents})
                yield case.model_copy(update={"goals": (rival,)})


def _kind(thing: SceneObject) -> str | None:
    return thing.assembly.mount if thing.assembly else None


def _renamed(case: SceneCase, old: int, new: int) -> str:
    """In the same style where it can be, or the style alone would give a rival away."""
    words, names = case.goals[0].instruction, names_of(case.scene, new)
    for style, name in names_of(case.scene, old).items():
        instead = names.get(style, names["description"]).replace("\\", r"\\")
        words, found = re.subn(rf"(?<=\b[Tt]he ){re.escape(name)}\b", instead, words)
        if found:
            break
    return words
