"""Instructions that exactly one object of a scene satisfies."""

from collections.abc import Sequence

import numpy as np

from rollyard.platform.core.case import Split
from rollyard.platform.core.scene import Scene, SceneObject
from rollyard.platform.core.seeding import pick, random_stream
from rollyard.platform.tasks.pick.case import SIDES, KeepOut, Naming, PickCase, PickGoal, Side

WORDINGS: dict[Split, tuple[str, ...]] = {
    "train": (
        "Pick up {object}",
        "Grab {object}",
        "Lift {object}",
        "Please pick up {object}",
        "Take {object} off the table",
        "Grasp {object} and lift it",
        "I need {object}",
        "Get {object} for me",
        "Raise {object}",
        "Hold up {object}",
        "Your target is {object}",
        "Go and fetch {object}",
    ),
    "dev": ("Lift {object} off the table", "Please get {object}", "Grip {object} and raise it"),
    "test": (
        "Take hold of {object}",
        "I want you to lift {object}",
        "Bring {object} up",
        "Hoist {object}",
        "The thing to grab is {object}",
    ),
}

# Pairs of a naming and a constraint that only one split may use.
HELD_OUT_COMBINATIONS: dict[tuple[Naming, str], Split] = {
    ("size", "approach"): "dev",
    ("relation", "keep_out"): "test",
    ("shape", "approach"): "test",
}

CARRY_ON = ("Carry on with my last request.", "Do what I asked before.", "Continue as I said.")

KEEP_OUT_RADIUS = 0.055  # m
_ZONE_MARGIN = 0.04  # m between a zone and where the TCP starts or ends
_RELATION_MARGIN = 0.03
_SIZE_RATIO = 1.25

_APPROACHES = (", coming from the robot's {side} side", ". Approach from the robot's {side} side")
_KEEP_OUTS = (", keeping away from the {other}", ". Do not pass over the {other}")
_GENERIC = ("object", "one", "thing")


def phrases(scene: Scene, naming: Naming, target: int, random: np.random.Generator) -> list[str]:
    """The ways of this kind to name the target and nothing else. There may be none."""
    own = scene.objects[target]
    others = [each for index, each in enumerate(scene.objects) if index != target]
    alike = [each for each in others if each.asset == own.asset]
    generic = pick(random, _GENERIC)

    match naming:
        case "colour" if own.colour and all(each.colour != own.colour for each in others):
            return [f"the {own.colour} {generic}"]
        case "shape" if not alike:
            return [f"the {own.noun}"]
        case "colour_shape" if own.colour:
            return [f"the {own.description}"]
        case "size" if len(alike) == 1 and own.scale >= alike[0].scale * _SIZE_RATIO:
            return [f"the {word} {own.noun}" for word in ("larger", "bigger")]
        case "size" if len(alike) == 1 and own.scale <= alike[0].scale / _SIZE_RATIO:
            return [f"the {word} {own.noun}" for word in ("smaller", "little")]
        case "relation":
            return [f"the {generic} {place}" for place in places_of(scene, target)]
        case "reference":
            return [f"the {generic} in the picture", f"the {generic} shown in this image"]
    return []


def is_held_out(naming: Naming, constraint: str | None, split: Split) -> bool:
    """Whether this combination belongs to another split."""
    return HELD_OUT_COMBINATIONS.get((naming, constraint or ""), split) != split


def plain_naming(target: SceneObject) -> Naming:
    """The naming that singles an object out in any scene."""
    return "colour_shape" if target.colour else "shape"


def places_of(scene: Scene, target: int) -> list[str]:
    """The relations to a neighbour that only the target has."""
    own = scene.objects[target]
    others = [each for index, each in enumerate(scene.objects) if index != target]
    camera = next(each for each in scene.rig.cameras if each.mount == "base")
    w, x, y, z = camera.T_mount_camera[3:]
    lefts = {
        "as the robot sees it": np.array(SIDES["left"]),
        f"in the {camera.name} view": -np.array([1 - 2 * (y * y + z * z), 2 * (x * y + w * z)]),
    }

    places = []
    for frame, left in lefts.items():
        for words, direction in (("left of", left), ("right of", -left)):
            ranked = sorted([own, *others], key=lambda each: -direction @ each.position)
            gaps = -np.diff([direction @ each.position for each in ranked])
            if others and ranked[0] is own and (gaps[:2] > _RELATION_MARGIN).all():
                places.append(f"{words} the {ranked[1].description} {frame}")
    return places


def keep_out_zone(scene: Scene, target: int, start: np.ndarray) -> KeepOut | None:
    """Around the object nearest the straight way from `start` to the target, if one can be."""
    end = np.array(scene.objects[target].position)
    way = np.linspace(start[:2], end, 20)

    distances = {}
    for index, other in enumerate(scene.objects):
        apart = np.linalg.norm(way - other.position, axis=1)
        if min(apart[0], apart[-1]) > KEEP_OUT_RADIUS + _ZONE_MARGIN:
            distances[index] = apart.min()
    if not distances:
        return None
    anchor = min(distances, key=distances.__getitem__)
    return KeepOut(anchor=anchor, centre=scene.objects[anchor].position, radius=KEEP_OUT_RADIUS)


def write_goal(
    random: np.random.Generator,
    scene: Scene,
    naming: Naming,
    target: int,
    wordings: Sequence[str],
    approach: Side | None = None,
    keep_out: KeepOut | None = None,
) -> PickGoal | None:
    """None if this kind of naming does not single the target out."""
    if not (choices := phrases(scene, naming, target, random)):
        return None

    wording = pick(random, wordings)
    text = wording.replace("{object}", pick(random, choices))
    if approach:
        text += pick(random, _APPROACHES).format(side=approach)
    if keep_out:
        other = scene.objects[keep_out.anchor].description
        text += pick(random, _KEEP_OUTS).format(other=other)

    return PickGoal(
        instruction=text if text[-1] in ".?!" else f"{text}.",
        naming=naming,
        wording=wording,
        referents=(target,),
        pictured=naming == "reference",
        approach=approach,
        keep_out=keep_out,
    )


def as_seen(case: PickCase, goal: PickGoal) -> PickGoal:
    """A relation such as "left of the cup in the front view" was written for another camera."""
    scene = case.scene
    if goal.naming != "relation" or goal.instruction in CARRY_ON:
        return goal
    if any(place in goal.instruction for place in places_of(scene, goal.target)):
        return goal
    random, plain = random_stream("rig", case.id), plain_naming(scene.objects[goal.target])
    same = (goal.target, [goal.wording], goal.approach, goal.keep_out)
    written = write_goal(random, scene, "relation", *same) or write_goal(
        random, scene, plain, *same
    )
    assert written
    return written.model_copy(update={"time": goal.time})
