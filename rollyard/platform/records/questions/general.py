"""Built-in G questions, away from the robot's task. Each is true by construction."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from rollyard.platform.core.case import Split
from rollyard.platform.core.episode import OWN_LICENCE
from rollyard.platform.core.seeding import pick, random_stream, stable_id
from rollyard.platform.records.record import Choice

_COLOURS = ("red", "orange", "yellow", "green", "cyan", "blue", "purple", "pink")
_SHAPES = {"triangle": 3, "square": 4, "hexagon": 6, "circle": 32}
_THINGS = ("key", "cup", "book", "phone", "wallet", "scarf", "torch", "ticket", "apple", "pen")
_ROOMS = ("kitchen", "garage", "attic", "office", "garden", "hall", "cellar", "bedroom")
_PARCELS = ("Alpha", "Bravo", "Delta", "Echo", "Kilo", "Lima", "Oscar", "Tango")
_CORNERS = ("top left", "top right", "bottom left", "bottom right")
# The neighbour of each corner in one direction, for the corners that have one.
_NEIGHBOURS = {
    "left of": {1: 0, 3: 2},
    "right of": {0: 1, 2: 3},
    "above": {2: 0, 3: 1},
    "below": {0: 2, 1: 3},
}


@dataclass(frozen=True)
class General:
    """A question with its evidence, before it becomes a record."""

    source: str  # names the facts that it rests on, however they are worded
    split: Split
    choice: Choice
    context: str = ""
    picture: np.ndarray | None = None
    reference: np.ndarray | None = None
    origin: str = "built-in generator"
    licence: str = OWN_LICENCE


def split_of_source(source: str) -> Split:
    """Four sixths, one sixth and one sixth, decided before any wording is chosen."""
    splits: tuple[Split, ...] = ("train", "train", "train", "train", "dev", "test")
    return splits[int(stable_id(source), 16) % len(splits)]


def make_general(seed: int, split: Split, index: int, size: int) -> General:
    random = random_stream("general", seed, split, index)
    maker = _MAKERS[index % len(_MAKERS)]
    while True:
        source, write = maker(random, size)
        if split_of_source(source) == split:
            return General(source, split, *write())


type _Written = tuple[Choice, str, np.ndarray | None, np.ndarray | None]
type _Draft = tuple[str, Callable[[], _Written]]


def _some(random: np.random.Generator, names: tuple[str, ...] | list[str], count: int) -> list[str]:
    return random.choice(names, count, replace=False).tolist()


def _text_evidence(random: np.random.Generator, size: int) -> _Draft:
    things, rooms = _some(random, _THINGS, 3), _some(random, _ROOMS, 4)

    def write() -> _Written:
        facts = [
            f"The {thing} was in the {room}." for thing, room in zip(things, rooms, strict=False)
        ]
        story = [*_some(random, facts, 3), f"Later the {things[0]} was taken to the {rooms[3]}."]
        asked = random.integers(3)
        pattern = pick(random, ["Where is the {} now?", "In which place is the {} at the end?"])
        answer = rooms[asked or 3]
        return (
            Choice("text", pattern.format(things[asked]), rooms, [answer]),
            " ".join(story),
            None,
            None,
        )

    return f"text {things} {rooms}", write


def _combined(random: np.random.Generator, size: int) -> _Draft:
    names, colours = _some(random, _PARCELS, 4), _some(random, _COLOURS, 2)
    traits = [(colour, weight) for colour in colours for weight in ("light", "heavy")]

    def write() -> _Written:
        facts = [
            f"{n} is {colour} and {weight}."
            for n, (colour, weight) in zip(names, traits, strict=True)
        ]
        asked = random.integers(4)
        colour, weight = traits[asked]
        other = traits[asked ^ 1][1]
        pattern = pick(random, ["Which parcel is {0} and {1}?", "Which {0} parcel is not {2}?"])
        question = pattern.format(colour, weight, other)
        return (
            Choice("constraints", question, names, [names[asked]]),
            " ".join(_some(random, facts, 4)),
            None,
            None,
        )

    return f"parcels {names} {colours}", write


def _spatial(random: np.random.Generator, size: int) -> _Draft:
    shapes, colours = _some(random, list(_SHAPES), 4), _some(random, _COLOURS, 4)

    def write() -> _Written:
        relation = pick(random, _NEIGHBOURS)
        anchor = pick(random, _NEIGHBOURS[relation])
        pattern = pick(
            random, ["What colour is the shape {} the {}?", "Which colour is {} the {}?"]
        )
        answer = colours[_NEIGHBOURS[relation][anchor]]
        choice = Choice("spatial", pattern.format(relation, shapes[anchor]), colours, [answer])
        return choice, "", _draw(random, size, shapes, colours), None

    return f"picture {shapes} {colours}", write


def _image_reference(random: np.random.Generator, size: int) -> _Draft:
    shapes, colours = _some(random, list(_SHAPES), 4), _some(random, _COLOURS, 4)

    def write() -> _Written:
        asked = random.integers(4)
        question = pick(
            random, ["Where is the shape shown in the reference?", "Find the reference shape."]
        )
        reference = _draw(random, size, [shapes[asked]], [colours[asked]])
        choice = Choice("reference", question, _CORNERS, [_CORNERS[asked]])
        return choice, "", _draw(random, size, shapes, colours), reference

    return f"picture {shapes} {colours}", write


def _draw(
    random: np.random.Generator, size: int, shapes: list[str], colours: list[str]
) -> np.ndarray:
    """One shape in the middle, or four in the corners."""
    image = Image.new("RGB", (size, size), (int(random.integers(20, 90)),) * 3)
    columns = 1 if len(shapes) == 1 else 2
    for index, (shape, colour) in enumerate(zip(shapes, colours, strict=True)):
        centre = (np.array(divmod(index, columns))[::-1] + random.uniform(0.42, 0.58, 2)) / columns
        circle = (*(centre * size), size * random.uniform(0.28, 0.38) / columns)
        ImageDraw.Draw(image).regular_polygon(circle, _SHAPES[shape], fill=colour)
    return np.asarray(image)


_MAKERS = (_text_evidence, _image_reference, _spatial, _combined)
