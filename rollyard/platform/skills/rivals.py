"""Requests that might have been made of a scene, in place of the one that was."""

from collections.abc import Iterator

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.scene import SceneObject


def rivals_of(case: SceneCase) -> Iterator[SceneCase]:
    """Each has one of the named objects exchanged for another of its kind, in the same words."""
    goal, objects, asked = case.goals[0], case.scene.objects, case.subject_words
    for place, named in enumerate(goal.referents):
        for other, thing in enumerate(objects):
            if other in goal.referents or _kind(thing) != _kind(objects[named]):
                continue
            if (words := case.scene.spelled_out(asked, {named: other})) != asked:
                referents = (*goal.referents[:place], other, *goal.referents[place + 1 :])
                rival = goal.model_copy(update={"instruction": words, "referents": referents})
                yield case.model_copy(update={"goals": (rival,)})


def _kind(thing: SceneObject) -> str | None:
    return thing.assembly.mount if thing.assembly else None
