"""What an export holds, from the stores' indexes and one episode of each kind."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

import numpy as np

from rollyard.platform.core.episode import Episode
from rollyard.platform.core.transforms import resized
from rollyard.platform.formats.exporting.flat import Naming, rows_of
from rollyard.platform.formats.exporting.labels import numbers_in
from rollyard.platform.formats.exporting.layout import Layout, shared_layout, unlike
from rollyard.platform.formats.exporting.note import ExportNote
from rollyard.platform.selection.merge import Merged
from rollyard.platform.storage.location import Location

_ESSENTIAL = ("view.", "measured.", "executed.vector")


@dataclass(frozen=True)
class ExportPlan:
    episodes: Merged
    outcomes: Counter[str]
    splits: frozenset[str]
    tasks: list[str]
    first: Episode  # without its frames
    layout: Layout
    note: ExportNote
    uneven: frozenset[str]  # channels that not every episode has in one shape
    pictures: dict[str, tuple[int, ...]]  # the shape of a frame of each camera, by its key
    licence_text: bytes
    labels: frozenset[str]  # the columns of numbers that say anything of some episode

    @property
    def frames(self) -> int:
        return int(self.episodes.rows["frames"].sum())

    def films(self, episode: Episode) -> Iterator[tuple[str, np.ndarray]]:
        """One frame a row, for each of `pictures`. Without a reference picture, that is black."""
        mapping = self.note.mapping
        for name, view in episode.views.items():
            yield mapping.cameras[name].key, view.frames[rows_of(view, episode.times)]
        if mapping.reference:
            shape = self.pictures[mapping.reference]
            picture = np.zeros(shape, np.uint8)
            if episode.reference is not None:
                picture = resized(episode.reference, (shape[0], shape[1]))
            yield mapping.reference, np.broadcast_to(picture, (len(episode), *shape))


def plan_export(roots: Sequence[Location], naming: Naming, codec: str | None) -> ExportPlan:
    episodes, outcomes, tasks = Merged.of(roots), Counter[str](), dict[str, None]()
    splits, sources, licences = set[str](), set[str](), set[str]()
    shapes, differing, reference = dict[str, tuple[int, ...]](), set[str](), None
    kinds = dict[object, int]()  # the first episode of each
    labels = set[str]()
    for number, each in enumerate(episodes.described()):
        info, own = each.info, {name: shape[1:] for name, shape in each.shapes.items()}
        shapes = shapes or own
        differing |= {name for name, _ in own.items() ^ shapes.items()}
        if essential := [name for name in differing if name.startswith(_ESSENTIAL)]:
            raise unlike(episodes.root_of(0), episodes.root_of(number), min(essential))

        robot = info.case.embodiment, info.case.period
        kinds.setdefault((episodes.root_of(number), info.credit, robot), number)
        reference = reference or own.get("reference")
        outcomes[str(info.outcome)] += 1
        tasks |= dict.fromkeys(goal.instruction for goal in info.case.goals)
        labels |= numbers_in(info, "progress" in own)
        splits.add(info.case.split)
        sources.add(info.credit or "Rollyard")
        licences.add(info.licence)

    uneven = frozenset(
        unquote(x.removeprefix("channel.")) for x in differing if x.startswith("channel.")
    )
    first = episodes.load(0, images=False)
    samples = ((episodes.root_of(x), episodes.load(x, images=False)) for x in kinds.values())
    layout = shared_layout(samples, naming, uneven)
    mapping = layout.mapping
    pictures = {each.key: shapes[f"view.{name}"] for name, each in mapping.cameras.items()}
    if reference:
        key = naming.reference
        while key in pictures:
            key += "_"
        mapping, pictures[key] = mapping.model_copy(update={"reference": key}), reference

    note = ExportNote(
        store=episodes.digest,
        codec=codec,
        sources=tuple(sorted(sources)),
        licence="; ".join(sorted(licences)),
        mapping=mapping,
    )
    return ExportPlan(
        episodes=episodes,
        outcomes=outcomes,
        splits=frozenset(splits),
        tasks=[*tasks],
        first=first,
        layout=layout,
        note=note,
        uneven=uneven,
        pictures=pictures,
        licence_text=episodes.licence_text,
        labels=frozenset(labels),
    )
