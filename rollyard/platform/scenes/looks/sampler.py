"""Draws a scene's dressing. Each split has tables, floors and clutter of its own."""

import colorsys
from dataclasses import dataclass
from itertools import product
from typing import get_args

import numpy as np

from rollyard.platform.core.dressing import Dressing, Finish, Lamp, Prop, Surface
from rollyard.platform.core.scene import Scene
from rollyard.platform.core.seeding import pick
from rollyard.platform.robots.sys0_config import Sys0Config
from rollyard.platform.scenes.looks.props import BLACK, STEEL, WHITE, bounds_of
from rollyard.platform.scenes.looks.surfaces import VARIANTS

TABLE_HALF = np.array([0.75, 1.0])  # m
MIDDLE = np.array([0.5, 0.0, 0.0])  # of the work, where the lamps point
UNSEEN = "unseen"  # the stock of `held_out.looks`

_HAND = 0.18  # m from the TCP's workspace to any clutter
_BASE = 0.16  # m from the axis of an arm's base to any clutter
_TRIES = 12
_PAINTS = ((0.2, 0.2, 0.22), (0.36, 0.37, 0.4), STEEL, (0.8, 0.79, 0.74))
_ALIKE = 0.25  # two colours nearer than this might go by one name
_WARM, _COOL = np.array([1.0, 0.92, 0.8]), np.array([0.88, 0.94, 1.0])


@dataclass(frozen=True)
class Stock:
    tables: tuple[str, ...]
    floors: tuple[str, ...]
    props: tuple[str, ...]


_TEST_PROPS = ("monitor", "oscilloscope", "pendant", "clipboard")
STOCKS = {
    "train": Stock(
        ("oak", "walnut", "plywood", "laminate", "rubber_mat", "steel", "linen"),
        ("concrete", "tiles", "carpet"),
        ("laptop", "papers", "power_strip", "cable", "power_supply", "binders", "extrusions"),
    ),
    "dev": Stock(("cork", "felt"), ("linoleum",), ("keyboard", "router", "computer")),
    "test": Stock(
        ("butcher_block", "marble", "granite", "breadboard"), ("parquet", "slate"), _TEST_PROPS
    ),
    UNSEEN: Stock(("ruled_mat", "denim"), ("terrazzo",), _TEST_PROPS),
}


def sample_dressing(random: np.random.Generator, scene: Scene, stock: Stock) -> Dressing:
    centre = np.array([random.uniform(0.25, 0.42), random.uniform(-0.15, 0.15)])
    white = _white(random)
    ambient = random.uniform(0.34, 0.48)
    return Dressing(
        table=_surface(random, stock.tables),
        table_centre=_rounded(centre),
        floor=_surface(random, stock.floors),
        wall=_rounded(colorsys.hsv_to_rgb(*random.uniform((0, 0, 0.6), (1, 0.15, 0.95)))),
        ambient=_rounded(ambient * (white + _COOL) / 2),
        lamps=_lamps(random, white, random.uniform(1.05, 1.22) - ambient),
        finishes=tuple(pick(random, get_args(Finish.__value__)) for _ in scene.objects),
        clutter=_clutter(random, scene, stock, centre),
    )


def _rounded(values: object) -> list[float]:
    return np.round(np.asarray(values), 4).tolist()


def _surface(random: np.random.Generator, kinds: tuple[str, ...]) -> Surface:
    tint = random.uniform(0.88, 0.98) + random.uniform(-0.02, 0.02, 3)
    return Surface(kind=pick(random, kinds), variant=random.integers(VARIANTS), tint=_rounded(tint))


def _white(random: np.random.Generator) -> np.ndarray:
    """From a warm bulb to daylight. A stronger cast would turn yellow into orange."""
    return _WARM + random.random() * (_COOL - _WARM)


def _lamps(random: np.random.Generator, white: np.ndarray, power: float) -> tuple[Lamp, ...]:
    """One or two overhead that cast shadows, and two low ones that light what those miss.

    The face that is best lit gets `power` from them. More would bleach its colour.
    """
    overhead, bearing = random.integers(1, 3), random.uniform(-2.2, 2.2)
    turns = [bearing, bearing - np.sign(bearing) * random.uniform(0.25, 2)][:overhead]
    turns += [side * random.uniform(0.5, 1.5) for side in (1, -1)]
    rises = np.concatenate([random.uniform(0.85, 1.35, overhead), random.uniform(0.4, 0.7, 2)])
    towards = np.stack([np.cos(turns), np.sin(turns), np.tan(rises)], 1) * np.cos(rises)[:, None]

    strengths = np.concatenate([random.uniform(0.5, 1, overhead), random.uniform(0.15, 0.45, 2)])
    strengths *= power / np.linalg.norm(strengths @ towards)
    return tuple(
        Lamp(
            position=_rounded(MIDDLE + random.uniform(2.1, 2.5) * toward),
            rgb=_rounded(strength * (white + _white(random)) / 2),
            spread=round(random.uniform(1, 9), 2),
            casts_shadows=index < overhead,
        )
        for index, (toward, strength) in enumerate(zip(towards, strengths, strict=True))
    )


def _clutter(
    random: np.random.Generator, scene: Scene, stock: Stock, centre: np.ndarray
) -> tuple[Prop, ...]:
    named = [each.rgb for each in scene.objects if each.colour and each.rgb]
    pairs = product(named, (*_PAINTS, BLACK, WHITE))
    if any(np.linalg.norm(np.subtract(*pair)) < _ALIKE for pair in pairs):
        return ()  # "the grey one" could mean a prop
    words = {word.rstrip("s") for each in scene.objects for word in each.noun.lower().split()}
    kinds = [x for x in stock.props if words.isdisjoint(w.rstrip("s") for w in x.split("_"))]

    work = _workspace(scene, bases := np.pad(scene.rig.bases, ((0, 0), (0, 1))))
    taken = [(work[0, :2], work[1, :2]), *((x - _BASE, x + _BASE) for x in bases[:, :2])]
    props = []
    for kind in (random.permutation(kinds).tolist() * 2)[: random.integers(4, 10)]:
        for attempt in range(_TRIES):
            # The cameras look towards the arm's base, so the room beside it is filled first.
            far = (0.0, 0.7) if attempt < _TRIES // 2 else (0.8, 1.0)
            at = random.uniform((centre[0] - TABLE_HALF[0], -far[1]), far)
            yaw = np.arctan2(*(MIDDLE[:2] - at)[::-1]) * random.random() + random.normal(0, 0.2)
            low, high = _box_of(kind, at, yaw)
            on_table = (np.abs([low[:2] - centre, high[:2] - centre]) < TABLE_HALF).all()
            is_free = all((low[:2] > b).any() or (high[:2] < a).any() for a, b in taken)
            if on_table and is_free and not _blocks_a_view(scene, work, low, high):
                taken.append((low[:2], high[:2]))
                paint = pick(random, _PAINTS)
                props.append(Prop(kind=kind, position=_rounded(at), yaw=round(yaw, 4), rgb=paint))
                break
    return tuple(props)


def _workspace(scene: Scene, bases: np.ndarray) -> np.ndarray:
    """The corners `[2, 3]` of a box that holds the objects, and a hand wherever Sys0 takes it."""
    limits = Sys0Config()
    points = [*(bases + limits.workspace_low), *(bases + limits.workspace_high)]
    points += [(*each.position, 0) for each in scene.objects]
    return np.array([np.min(points, axis=0) - _HAND, np.max(points, axis=0) + _HAND])


def _box_of(kind: str, at: np.ndarray, yaw: float) -> tuple[np.ndarray, np.ndarray]:
    corners = np.array(list(product(*np.transpose(bounds_of(kind)))))
    cos, sin = np.cos(yaw), np.sin(yaw)
    corners[:, :2] = corners[:, :2] @ np.array([[cos, sin], [-sin, cos]]) + at
    return corners.min(axis=0), corners.max(axis=0)


def _blocks_a_view(scene: Scene, work: np.ndarray, low: np.ndarray, high: np.ndarray) -> bool:
    """Whether the box touches any line from a fixed camera into the workspace."""
    shares = np.linspace(0, 1, 40)[:, None, None]
    for camera in (each for each in scene.rig.cameras if each.mount == "base"):
        # The workspace, shrunk step by step into the camera, sweeps all those lines.
        swept = work + shares * (np.array(camera.T_mount_camera[:3]) - work)
        if ((swept[:, 0] < high) & (swept[:, 1] > low)).all(axis=1).any():
            return True
    return False
